# python train.py method=decision_tree
defaults: [shared/classical@_here_, _self_]
name: decision_tree
estimator:
  _target_: sklearn.tree.DecisionTreeClassifier
  max_depth: null
