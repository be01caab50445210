# python train.py method=bootstrap
defaults: [shared/neural@_here_, _self_]
name: bootstrap
_target_: lightning_modules.noise.bootstrap.Bootstrap
prediction_weight: 0.25
hard: false  # blend with the predicted class instead of the probabilities
