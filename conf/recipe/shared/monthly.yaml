# MORPH's network. The paper gives no training settings: these were chosen on APIGraph's validation months.
hidden: [512, 384, 256, 128]
batch_norm: false
dropout: 0.2
epochs: 10
batch_size: 256
weight_decay: 1e-5
lr_milestones: [8]
reweight_from: 5
warm_up_epochs: 3
