# python train.py method=morph data=apigraph
defaults: [shared/months, _self_]
name: apigraph
train_months: 2012
validation_months: 2013-01..2013-06
reader:
  _target_: datamodules.sources.chen.read
  data_dir: ${data_dir}
  name: apigraph
  year: 2012
