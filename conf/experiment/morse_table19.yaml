# @package _global_
# python train.py experiment=morse_table19
# MORSE with class-level augmentation.
defaults:
  - shared/six_seeds
  - override /data: morse_pe
hydra:
  sweeper:
    params:
      method: vanilla,morse
      per_method.point: 0,1
per_method:
  point: 0
  settings:
    morse: {augmentation: [marginal, class]}
