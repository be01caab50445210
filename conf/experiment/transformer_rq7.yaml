# @package _global_
# python train.py experiment=transformer_rq7
# Figures 15 and 16: ordinary images. Add data.path=FOLDER.
defaults:
  - shared/five_folds
  - override /data: images
hydra:
  sweeper:
    params:
      method: vanilla
      backbone: resnet50
      data.features: rgb,grey
      transform: none,paper_raw
