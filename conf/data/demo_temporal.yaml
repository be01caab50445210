# python train.py method=morph data=demo_temporal
defaults: [shared/months, _self_]
name: demo_temporal
train_months: 2020-01..2020-03
validation_months: 2020-04..2020-06
reader:
  _target_: datamodules.sources.demo_temporal.read
