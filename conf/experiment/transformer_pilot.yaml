# @package _global_
# python train.py experiment=transformer_pilot
# Figure 1: the recall on each of twelve families, with and without it in training.
defaults:
  - shared/five_folds
  - override /data: ember
hydra:
  sweeper:
    params:
      method: logistic_regression,svm,adaboost,decision_tree,random_forest,gbdt
      data.family: range(12)
      data.leave_out: false,true
data:
  rows_each: 3594
  folds: null
  test_share: 0.3
