# python train.py method=gce
defaults: [shared/neural@_here_, _self_]
name: gce
_target_: lightning_modules.noise.gce.GCE
q: 0.1
