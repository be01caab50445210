# python train.py method=noise_adaptation
defaults: [shared/neural, _self_]
name: noise_adaptation
_target_: lightning_modules.noise.noise_adaptation.NoiseAdaptation
warm_up_epochs: 10
