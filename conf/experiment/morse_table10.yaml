# @package _global_
# python train.py experiment=morse_table10
# MORSE on clean labels.
defaults:
  - shared/six_seeds
hydra:
  sweeper:
    params:
      data: morse_pe,morse_android,bodmas_imb20_noise30,bodmas_imb100_noise30
      method: vanilla,morse
data:
  true_labels: true
  noise_rate: 0.0
