# python train.py method=scout data=apigraph labels_per_month=50
defaults: [static, _self_, override /learner@_global_.learner: committee]
name: scout
_target_: lightning_modules.drift.scout.method.Scout
