# @package _global_
# python train.py experiment=morph_figure8
# Active learning each month, against active learning and MORPH in turns.
defaults:
  - shared/three_seeds
  - override /data: androzoo
hydra:
  sweeper:
    params:
      method: active,morph_paper,morph
labels_per_month: 100
per_method:
  point: 0
  settings:
    morph_paper: {alternate: [true]}
    morph: {alternate: [true]}
