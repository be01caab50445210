# @package _global_
# python train.py experiment=morse_table18
# MORSE against label sanitization, after silhouette label flipping.
defaults:
  - shared/six_seeds
  - override /data: morse_pe
hydra:
  sweeper:
    params:
      method: vanilla,label_sanitization,morse
data:
  true_labels: true
  noise_type: silhouette
  noise_rate: 0.2
