# python train.py method=droidevolver_pp data=apigraph
# The values that ADAPT's authors chose on APIGraph.
defaults: [static, _self_, override /learner@_global_.learner: pool]
name: droidevolver_pp
_target_: lightning_modules.drift.droidevolver.DroidEvolverPlus
low: 0.019  # tau_0: a learner counts as drifted (the paper's "aged") when its score's rank is no higher
malware_share: 0.41  # rho: of the buffer
buffer_rows: 3000
updates: true
