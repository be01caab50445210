# python train.py method=hi_enc data=apigraph labels_per_month=200
# The authors' schedule for APIGraph takes hours on a CPU. For it, add
#   learner.optimizer=sgd learner.lr=3e-3 trainer.max_epochs=250 method.epochs=100
defaults: [active, _self_, override /learner@_global_.learner: contrastive, override /backbone@_global_.backbone: encoder]
name: hi_enc
_target_: lightning_modules.drift.hi_enc.HiEnc
lr: 1.5e-4
epochs: 3
replay_rows: null
repeats: 1
margin: 10.0  # m
entropy_weight: 100.0  # of the cross-entropy beside the contrastive loss
neighbours: 1023  # labelled rows that a new row's pseudo loss is taken over
