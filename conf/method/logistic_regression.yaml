# python train.py method=logistic_regression
defaults: [shared/classical@_here_, _self_]
name: logistic_regression
estimator:
  _target_: sklearn.linear_model.LogisticRegression
  C: 1.0
  max_iter: 1000
