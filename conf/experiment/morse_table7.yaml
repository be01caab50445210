# @package _global_
# python train.py experiment=morse_table7
# MORSE and the plain network, with and without re-weighting, at four levels of imbalance and noise.
defaults:
  - shared/six_seeds
  - override /data: bodmas
hydra:
  sweeper:
    params:
      method: vanilla,morse
      method.reweight: false,true
      data.imbalance: 20,100
      data.noise_rate: 0.3,0.6
