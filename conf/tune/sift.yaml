# @package _global_
# python train.py -m +tune=sift data=table data.path=mine.csv data.label=family
defaults:
  - network
  - override /method: sift
hydra:
  sweeper:
    params:
      method.penalty: tag(log, interval(0.5, 50.0))
      method.final_penalty: tag(log, interval(1.0, 300.0))
