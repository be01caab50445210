# python train.py method=lightgbm
defaults: [shared/classical@_here_, _self_]
name: lightgbm
estimator:
  _target_: lightgbm.LGBMClassifier
  n_estimators: 100
  max_delta_step: 10  # without a bound on each leaf, training diverges on many or rare families
  n_jobs: 0  # OpenMP's count, which parallel sweeps divide
  deterministic: true
  force_col_wise: true
  verbose: -1
