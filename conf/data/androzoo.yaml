# python train.py method=morph data=androzoo
defaults: [shared/months, _self_]
name: androzoo
train_months: 2019
validation_months: 2020-01..2020-06
reader:
  _target_: datamodules.sources.chen.read
  data_dir: ${data_dir}
  name: androzoo
  year: 2019
