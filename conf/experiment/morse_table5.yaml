# @package _global_
# python train.py experiment=morse_table5
# The eight baselines on the Android set.
defaults:
  - shared/six_seeds
  - override /data: morse_android
hydra:
  sweeper:
    params:
      method: vanilla,coteaching_plus,mentormix,bootstrap,lrt,noise_adaptation,lio,gce,elr
