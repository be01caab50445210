# @package _global_
# python train.py experiment=morph_figure7
# The same, with few families known in training.
defaults:
  - shared/three_seeds
  - override /data: ember_temporal
hydra:
  sweeper:
    params:
      method: static,morph_paper
      data.top_families: 5,10,20
