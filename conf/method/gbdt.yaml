# python train.py method=gbdt
defaults: [shared/classical, _self_]
name: gbdt
estimator:
  _target_: sklearn.ensemble.GradientBoostingClassifier
  n_estimators: 100
  max_features: sqrt  # its time is proportional to the columns tried at a split
  min_samples_leaf: 20  # makes it rarer that a Newton step in a rare class overflows
