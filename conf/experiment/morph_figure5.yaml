# @package _global_
# python train.py experiment=morph_figure5
# MORPH against the static network.
defaults:
  - shared/three_seeds
  - override /data: androzoo
hydra:
  sweeper:
    params:
      method: static,morph_paper,morph
