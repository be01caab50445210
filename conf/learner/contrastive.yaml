# Hi-Enc's first training.
defaults: [/method/shared/neural@_here_, _self_]
name: contrastive
_target_: lightning_modules.drift.hi_enc.Contrastive
batch_size: 1024
lr_factor: 0.95  # every ten epochs, in monthly trainings too
weight_decay: 0.0
margin: ${oc.select:method.margin,10.0}
entropy_weight: ${oc.select:method.entropy_weight,100.0}
optimizer: adam  # or sgd
lone_rows: false  # train on families with a single row
