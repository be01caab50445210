# python train.py method=slb
defaults: [shared/neural@_here_, _self_]
name: slb
_target_: lightning_modules.noise.slb.Slb
reweight: true
reweight_from: 0
split_epochs: 5  # e: of the throwaway network
revise_from: 3  # m: the first epoch whose rows are chosen again
new_share: 0.95  # a: of the latest probabilities in their running mean
