# python train.py method=morse data=bodmas_imb100_noise60
defaults:
  - _self_
  - data: demo_imb100_noise60
  - optional recipe: ${data}
  - backbone: mlp
  - optional learner: none  # learner=NAME takes conf/learner/NAME.yaml or conf/method/NAME.yaml
  - optional method@learner: ${learner}
  - method: morse
  - trainer: default
  - transform: none
  - callbacks: default
  - logger: tensorboard
  - experiment: null
  - override hydra/job_logging: plain
  - override hydra/help: malfit

seed: 0  # decides the split, the noise, the initial weights and the order
data_dir: ${oc.env:MALFIT_DATA,data}
cache_dir: ${oc.env:MALFIT_CACHE,null}  # for features made from records or executables; null is the user's cache folder
labels_per_month: 0  # how many labels a monthly method may query; unused ones do not carry over
oracle_error: 0.0  # the share of those labels that are wrong
optimized_metric: null  # what a job returns to a Hydra sweeper, such as validation/macro_f1; null is validation/accuracy
ckpt_path: null  # a run's checkpoints/last.ckpt, to resume it

# The settings of the MORSE authors' release. A file in conf/recipe/ changes them for the data of its name.
recipe:
  hidden: [1024, 1024]
  batch_norm: true
  dropout: 0.0
  epochs: 100
  batch_size: 128
  lr: 1e-3
  weight_decay: 2e-4
  lr_milestones: [30, 60]
  reweight_from: 30
  warm_up_epochs: 10
  threshold: 0.4
  given_share: 0.05
  features: ember_v2  # of data=files

hydra:
  output_subdir: null  # The run writes .hydra/ itself, once the folder is its own.
  job:
    name: train
    chdir: false
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
    subdir: ${job_name:}  # from the resolved config, so that a repeated job finds its own results
  callbacks:
    sweep:
      _target_: malfit.training.launching.sweep.Bookkeeping
