# @package _global_
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: range(3)
