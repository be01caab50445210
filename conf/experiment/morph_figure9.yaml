# @package _global_
# python train.py experiment=morph_figure9
# Hi-Enc alone, and followed by MORPH each month.
defaults:
  - shared/three_seeds
  - override /data: androzoo
hydra:
  sweeper:
    params:
      method: hi_enc,hi_enc_morph
      labels_per_month: 50,100
