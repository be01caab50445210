# @package _global_
# python train.py experiment=morse_table14
# MORSE against Differential Training, on two classes.
defaults:
  - shared/six_seeds
  - override /data: drebin
hydra:
  sweeper:
    params:
      method: vanilla,differential_training,morse
      per_method.point: 0,1
per_method:
  point: 0
  settings:
    morse: {reweight: [false, true]}
