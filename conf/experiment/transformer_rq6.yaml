# @package _global_
# python train.py experiment=transformer_rq6
# Figures 12 to 14: networks on whole files. Add data.path=FOLDER.
defaults:
  - shared/five_folds
  - override /data: files
hydra:
  sweeper:
    params:
      method: vanilla
      backbone: vgg16,malconv
      transform: none,paper_raw
