# python train.py data=bodmas
defaults: [shared/benchmark, _self_]
name: bodmas
reader:
  _target_: datamodules.sources.bodmas.read
  data_dir: ${data_dir}
