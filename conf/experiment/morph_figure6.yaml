# @package _global_
# python train.py experiment=morph_figure6
# MORPH against the static network.
defaults:
  - shared/three_seeds
  - override /data: ember_temporal
hydra:
  sweeper:
    params:
      method: static,morph_paper,morph
