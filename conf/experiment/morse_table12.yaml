# @package _global_
# python train.py experiment=morse_table12
# MORSE on the 1-D CNN.
defaults:
  - shared/six_seeds
hydra:
  sweeper:
    params:
      data: morse_pe,morse_android
      backbone: cnn
      method: vanilla,morse
