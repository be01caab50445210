# @package _global_
# python train.py experiment=morse_figure2
# Accuracy over the kept share d.
defaults:
  - shared/six_seeds
  - override /data: bodmas
hydra:
  sweeper:
    params:
      method.kept_share: 0.05,0.15,0.25,0.35,0.45,0.55,0.65,0.75,0.85,0.95
      data.imbalance: 20,100
      data.noise_rate: 0.3,0.6
