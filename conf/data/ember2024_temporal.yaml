# python train.py method=morph data=ember2024_temporal
# The data begins on 2023-09-24, so this trains on one week: 50,000 rows, like ember_temporal.
defaults: [shared/months, _self_]
name: ember2024_temporal
train_months: ..2023-09
validation_months: 2023-10
reader:
  _target_: datamodules.sources.ember2024.read
  data_dir: ${data_dir}
  cache_dir: ${cache_dir}
