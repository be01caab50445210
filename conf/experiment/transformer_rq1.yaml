# @package _global_
# python train.py experiment=transformer_rq1
# Figure 5: feature combinations.
defaults:
  - shared/five_folds
  - override /data: ember
hydra:
  sweeper:
    params:
      method: logistic_regression,svm,adaboost,decision_tree,random_forest,gbdt,lightgbm
      transform: f2,f2t2,f9,f9t2,f9t9
