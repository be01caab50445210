# python train.py method=mentormix
defaults: [shared/neural@_here_, _self_]
name: mentormix
_target_: lightning_modules.noise.mentormix.MentorMix
percentile: 0.8  # of the loss, under which a row is trusted
alpha: 2.0  # mixup's Beta(alpha, alpha)
burn_in: 0.09  # the share of steps in which every row is trusted
second_weighting: false  # the authors use it from 60% noise on
