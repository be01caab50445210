# @package _global_
# FeatureTransformer's set-up: 100,000 rows of each class, in five folds.
hydra:
  mode: MULTIRUN
data:
  protocol: given
  imbalance: null
  rows_each: 100000
  folds: 5
  keep_copies_together: false
