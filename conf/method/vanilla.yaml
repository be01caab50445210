# python train.py method=vanilla
defaults: [shared/neural, _self_]
name: vanilla
_target_: lightning_modules.noise.vanilla.Vanilla
