# python train.py method=droidevolver data=apigraph
defaults: [static, _self_, override /learner@_global_.learner: pool]
name: droidevolver
_target_: lightning_modules.drift.droidevolver.DroidEvolver
low: 0.3  # tau_0: a learner counts as not drifted (the paper's "young") while its score's rank is between low and high
high: 0.7  # tau_1
buffer_rows: 500
updates: true
