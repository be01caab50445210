# python train.py method=random_forest
defaults: [shared/classical@_here_, _self_]
name: random_forest
estimator:
  _target_: sklearn.ensemble.RandomForestClassifier
  n_estimators: 100
  n_jobs: -1
