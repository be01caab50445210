# @package _global_
# python train.py experiment=morse_table11
# Time an epoch. Run it alone on the machine.
defaults:
  - shared/six_seeds
  - override /data: bodmas_imb20_noise60
hydra:
  sweeper:
    params:
      method: vanilla,coteaching_plus,mentormix,bootstrap,lrt,noise_adaptation,lio,gce,elr,morse
      seed: '0'
