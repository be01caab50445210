# python train.py data=drebin
# The setting of MORSE's Table 14.
defaults: [shared/benchmark, _self_]
name: drebin
classes: 2
train_rows: 4000
test_rows: 1000
imbalance: 1
noise_rate: 0.45
noise_type: symmetric
reader:
  _target_: datamodules.sources.drebin.read
  data_dir: ${data_dir}
