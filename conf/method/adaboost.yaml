# python train.py method=adaboost
defaults: [shared/classical@_here_, _self_]
name: adaboost
estimator:
  _target_: sklearn.ensemble.AdaBoostClassifier
  n_estimators: 50
  estimator:  # the library's stumps name at most two classes each
    _target_: sklearn.tree.DecisionTreeClassifier
    max_depth: 4
    max_features: sqrt
