# @package _global_
# python train.py -m +tune=lightgbm data=table data.path=mine.csv data.label=family
defaults:
  - shared/optuna
  - override /method: lightgbm
method:
  estimator: {learning_rate: 0.1, num_leaves: 31, min_child_samples: 20}  # LightGBM's defaults
hydra:
  sweeper:
    params:
      method.estimator.learning_rate: tag(log, interval(0.01, 0.3))
      method.estimator.num_leaves: int(tag(log, interval(7, 255)))
      method.estimator.min_child_samples: int(tag(log, interval(5, 100)))
