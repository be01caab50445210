# @package _global_
# python train.py experiment=transformer_rq4
# Figure 10: test rows from someone who lacks the key or a setting.
defaults:
  - shared/five_folds
  - override /data: ember
hydra:
  sweeper:
    params:
      method: lightgbm
      transform: f2t2
      transform.test: same,other_key,other_window,untransformed
data:
  rows_each: 25000
