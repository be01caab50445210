# @package _global_
# python train.py experiment=transformer_rq3
# Figure 8: the modulus.
defaults:
  - shared/five_folds
  - override /data: ember
hydra:
  sweeper:
    params:
      method: logistic_regression,svm,adaboost,decision_tree,random_forest,gbdt,lightgbm
      transform: f9t9
      transform.modulus: 256,512,1024,null
