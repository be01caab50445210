# python train.py method=lio
defaults: [shared/neural@_here_, _self_]
name: lio
_target_: lightning_modules.noise.lio.LIO
estimator: dirichlet  # or gradient
gamma: 0.1  # the weight of the total variation
concentration: 10.0  # dirichlet: the prior's diagonal
transition_lr: 5e-3  # gradient: the peak learning rate of the matrix
