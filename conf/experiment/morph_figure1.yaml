# @package _global_
# python train.py experiment=morph_figure1
# The confidence of right and wrong answers. For its Android panel add data=androzoo.
defaults:
  - shared/three_seeds
  - override /data: ember_temporal
hydra:
  sweeper:
    params:
      method: static
