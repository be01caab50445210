# @package _global_
defaults:
  - override /hydra/sweeper: optuna
data:
  validation_share: 0.2
hydra:
  mode: MULTIRUN
  sweeper:  # Its direction follows from optimized_metric.
    n_trials: 30
    n_jobs: 1  # trials at a time; more need hydra/launcher=parallel
    max_failure_rate: 1.0
    sampler:
      seed: 0  # so that a repeated command finds its finished trials
