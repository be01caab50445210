# python train.py method=adapt data=apigraph
defaults: [static, _self_, override /learner@_global_.learner: expanded]
name: adapt
_target_: lightning_modules.drift.adapt.Adapt
benign_threshold: 0.95  # tau_b
malware_threshold: 0.95  # tau_m
blend: 0.5  # lambda: the weight of each side's mean probability in its threshold
mask_share: 0.1  # of cells replaced in a copy
alpha: 0.2  # mixup's weights come from Beta(alpha, alpha)
lr: 1e-4
epoch_share: 0.2  # a month's epochs, as a share of trainer.max_epochs
