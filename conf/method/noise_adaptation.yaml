# python train.py method=noise_adaptation
defaults: [shared/neural@_here_, _self_]
name: noise_adaptation
_target_: lightning_modules.noise.noise_adaptation.NoiseAdaptation
warm_up_epochs: 10
