# @package _global_
# python train.py -m +tune=network method=gce data=table data.path=mine.csv data.label=family
defaults: [shared/optuna, _self_]
hydra:
  sweeper:
    params:
      method.lr: tag(log, interval(1e-4, 1e-2))
      method.weight_decay: tag(log, interval(1e-6, 1e-2))
      method.batch_size: choice(64, 128, 256)
