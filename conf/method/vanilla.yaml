# python train.py method=vanilla
defaults: [shared/neural@_here_, _self_]
name: vanilla
_target_: lightning_modules.noise.vanilla.Vanilla
