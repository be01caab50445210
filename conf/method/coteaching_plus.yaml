# python train.py method=coteaching_plus
defaults: [shared/neural@_here_, _self_]
name: coteaching_plus
_target_: lightning_modules.noise.coteaching_plus.CoteachingPlus
forget_rate: 0.2  # the share dropped of the rows on which the networks disagree, from epoch 9 on
warm_up_epochs: 0  # of plain Co-teaching
