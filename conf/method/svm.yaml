# python train.py method=svm
defaults: [shared/classical@_here_, _self_]
name: svm
estimator:
  _target_: sklearn.svm.LinearSVC
  C: 0.01  # at 1, wide noisy data takes minutes and does not converge
