# @package _global_
# python train.py experiment=morse_table15
# Classical learners with and without MORSE's designs, on the PE set.
defaults:
  - shared/six_seeds
  - override /data: morse_pe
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
