# python train.py method=static data=apigraph
# Any method that trains one model can make the first: learner=morse, learner=lightgbm.
defaults: [/recipe/shared/monthly@_global_.recipe, _self_, override /learner@_global_.learner: vanilla]
name: static
_target_: lightning_modules.drift.static.Static
relabel: auto  # updates use the first model's labels for the initial rows, except corrections; auto: if the learner is one for noisy labels
