# @package _global_
# python train.py experiment=morse_table17
# The eight baselines with re-weighting.
defaults:
  - shared/six_seeds
  - override /data: morse_pe
hydra:
  sweeper:
    params:
      method: vanilla,reweighted,coteaching_plus,mentormix,bootstrap,lrt,noise_adaptation,lio,gce,elr,morse
per_method:
  point: 0
  settings:
    coteaching_plus: &weighted {reweight: [true]}
    mentormix: *weighted
    bootstrap: *weighted
    lrt: *weighted
    noise_adaptation: *weighted
    lio: *weighted
    gce: *weighted
    elr: *weighted
