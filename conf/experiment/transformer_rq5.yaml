# @package _global_
# python train.py experiment=transformer_rq5
# Figure 11: other algorithms, beside the untransformed rows.
defaults:
  - shared/five_folds
  - override /data: ember
hydra:
  sweeper:
    params:
      method: logistic_regression,svm,adaboost,decision_tree,random_forest,gbdt,lightgbm
      transform: f9,f9t9,f9t9_minhash,f9t9_hash,f9t9_simhash
