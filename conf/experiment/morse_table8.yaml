# @package _global_
# python train.py experiment=morse_table8
# MORSE and the plain network, with and without re-weighting, on the PE set.
defaults:
  - shared/six_seeds
  - override /data: morse_pe
hydra:
  sweeper:
    params:
      method: vanilla,morse
      method.reweight: false,true
