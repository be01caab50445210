# @package _global_
# python train.py experiment=morse_table6
# The eight baselines at four levels of imbalance and noise.
defaults:
  - shared/six_seeds
  - override /data: bodmas
hydra:
  sweeper:
    params:
      method: vanilla,coteaching_plus,mentormix,bootstrap,lrt,noise_adaptation,lio,gce,elr
      data.imbalance: 20,100
      data.noise_rate: 0.3,0.6
