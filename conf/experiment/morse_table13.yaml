# @package _global_
# python train.py experiment=morse_table13
# Each baseline over the range of its own hyper-parameter.
defaults:
  - shared/six_seeds
  - override /data: morse_pe
hydra:
  sweeper:
    params:
      method: vanilla,coteaching_plus,mentormix,bootstrap,lrt,noise_adaptation,lio,gce,elr
      per_method.point: range(9)
per_method:
  point: 0
  settings:
    coteaching_plus: {forget_rate: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]}
    mentormix: {percentile: [0.9, 0.8, 0.7]}
    bootstrap: {prediction_weight: [0.15, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.95]}
    lrt: {correct_from: [10, 15, 30, 35], anchor_from: [5, 10, 25, 30]}
    lio: {estimator: [gradient, dirichlet]}
    gce: {q: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]}
    elr: {strength: [1, 3, 5, 7, 10]}
