# python train.py method=lrt
defaults: [shared/neural@_here_, _self_]
name: lrt
_target_: lightning_modules.noise.lrt.LRT
correct_from: 10  # the first epoch after which labels are corrected
anchor_from: 5
window: 10  # epochs of predictions in the test
