# python train.py method=gbdt
defaults: [shared/classical@_here_, _self_]
name: gbdt
estimator:  # takes the options of scikit-learn's GradientBoostingClassifier
  _target_: lightning_modules.classical.boosting.BoundedBoosting
  n_estimators: 100
  max_features: sqrt  # its time is proportional to the columns tried at a split
  min_samples_leaf: 20
