# @package _global_
# python train.py experiment=morse_table16
# Classical learners with and without MORSE's designs, at imbalance 20 and noise 0.6.
defaults:
  - shared/six_seeds
  - override /data: bodmas_imb20_noise60
hydra:
  sweeper:
    params:
      method: vanilla,svm,random_forest,gbdt,logistic_regression,morse
      per_method.point: 0,1
per_method:
  point: 0
  settings:
    random_forest: &both {select: [false, true]}
    gbdt: *both
    logistic_regression: *both
