# python train.py method=adaboost
defaults: [shared/classical, _self_]
name: adaboost
estimator:
  _target_: sklearn.ensemble.AdaBoostClassifier
  n_estimators: 50
