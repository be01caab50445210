# python train.py data=lamda
defaults: [shared/benchmark, _self_]
name: lamda
reader:
  _target_: datamodules.sources.lamda.read
  data_dir: ${data_dir}
