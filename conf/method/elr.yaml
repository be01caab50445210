# python train.py method=elr
defaults: [shared/neural@_here_, _self_]
name: elr
_target_: lightning_modules.noise.elr.ELR
strength: 1.0  # lambda
momentum: 0.7  # of each row's running prediction
