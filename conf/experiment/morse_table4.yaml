# @package _global_
# python train.py experiment=morse_table4
# The eight baselines on the PE set.
defaults:
  - shared/six_seeds
  - override /data: morse_pe
hydra:
  sweeper:
    params:
      method: vanilla,coteaching_plus,mentormix,bootstrap,lrt,noise_adaptation,lio,gce,elr
