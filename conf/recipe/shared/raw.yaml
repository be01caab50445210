# For networks on raw input.
features: bytes
epochs: 20
batch_size: 16
lr: 3e-4
lr_milestones: [14]
reweight_from: 6
warm_up_epochs: 4
