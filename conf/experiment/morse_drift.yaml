# @package _global_
# python train.py experiment=morse_drift
# MORSE on later months (appendix 10.8).
defaults:
  - shared/six_seeds
  - override /data: bodmas_families_temporal
hydra:
  sweeper:
    params:
      method: vanilla,morse
