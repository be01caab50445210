# python train.py method=differential_training data=drebin
defaults: [shared/neural@_here_, _self_]
name: differential_training
_target_: lightning_modules.noise.cleaning.differential_training.DifferentialTraining
subset_share: 0.1
round_epochs: 20  # for each of a round's seven networks; at most trainer.max_epochs
flip_chance: 0.5
rounds: 30  # at most
