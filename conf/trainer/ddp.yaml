# python train.py trainer=ddp trainer.devices=4
# One process for each GPU, or CPU processes where there is none.
defaults: [default, _self_]
devices: 2  # on each node
