# @package _global_
# python train.py experiment=transformer_rq1_groups
# Figure 6: a linear learner on each group of numbers.
defaults:
  - shared/five_folds
  - override /data: ember
hydra:
  sweeper:
    params:
      method: logistic_regression
      transform: f9,minhash,f9t9
      transform.groups: '[header],[general],[strings],[histogram],[byteentropy],[datadirectories],[section],[histogram,byteentropy],[datadirectories,section],[histogram,byteentropy,datadirectories,section]'
