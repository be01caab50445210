# @package _global_
# python train.py experiment=morph_figure4
# The confidence of true positives and true negatives, and of known and new families.
defaults:
  - shared/three_seeds
  - override /data: androzoo
hydra:
  sweeper:
    params:
      method: static
