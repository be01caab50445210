# @package _global_
# python train.py experiment=morph_figure10
# DroidEvolver++ with and without updates, against MORPH.
defaults:
  - shared/three_seeds
  - override /data: androzoo
hydra:
  sweeper:
    params:
      method: droidevolver_pp,morph_paper
      per_method.point: 0,1
per_method:
  point: 0
  settings:
    droidevolver_pp: {updates: [true, false]}
