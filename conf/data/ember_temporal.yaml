# python train.py method=morph data=ember_temporal
defaults: [shared/months, _self_]
name: ember_temporal
train_months: 2017-01
validation_months: 2017-02
reader:
  _target_: datamodules.sources.ember.read_years
  data_dir: ${data_dir}
  cache_dir: ${cache_dir}
