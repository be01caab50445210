# python train.py data=demo
defaults: [shared/benchmark, _self_]
name: demo
reader:
  _target_: datamodules.sources.demo.read
