# python train.py data=big2015
defaults: [shared/benchmark, _self_]
name: big2015
classes: 8
test_rows: 200
reader:
  _target_: datamodules.sources.big2015.read
  data_dir: ${data_dir}
