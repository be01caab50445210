# @package _global_
# python train.py experiment=transformer_rq2
# Figure 7: numbers through minHash, against the matrices.
defaults:
  - shared/five_folds
  - override /data: ember
hydra:
  sweeper:
    params:
      method: logistic_regression,svm,adaboost,decision_tree,random_forest,gbdt,lightgbm
      transform: f9t9
      transform.numbers: blocks,matrix
