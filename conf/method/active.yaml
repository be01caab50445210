# python train.py method=active data=apigraph labels_per_month=100
defaults: [static, _self_]
name: active
_target_: lightning_modules.drift.active.Active
lr: 3e-4  # this and the next three: for a network's monthly fine-tuning
epochs: 1
replay_rows: 8192  # initial rows in a month's training, drawn anew each month; null takes all
repeats: 2  # how often each queried row is in an epoch
