# @package _global_
# python train.py -m +tune=morse data=table data.path=mine.csv data.label=family
defaults:
  - network
  - override /method: morse
hydra:
  sweeper:
    params:
      method.kept_share: interval(0.1, 0.9)
      method.threshold: interval(0.3, 0.95)
