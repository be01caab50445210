# @package _global_
# python train.py experiment=transformer_rq3_window
# Figure 9: W and N. For W = 8, add transform.window=8 'transform.gram=range(1,9)'.
defaults:
  - shared/five_folds
  - override /data: ember
hydra:
  sweeper:
    params:
      method: logistic_regression,svm,adaboost,decision_tree,random_forest,gbdt,lightgbm
      transform: f2t2
      transform.window: 4
      transform.gram: 1,2,3,4
