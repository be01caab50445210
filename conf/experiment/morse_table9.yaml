# @package _global_
# python train.py experiment=morse_table9
# MORSE and the plain network, with and without re-weighting, on the Android set.
defaults:
  - shared/six_seeds
  - override /data: morse_android
hydra:
  sweeper:
    params:
      method: vanilla,morse
      method.reweight: false,true
