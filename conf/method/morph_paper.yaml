# python train.py method=morph_paper data=apigraph
# MORPH as published, with no check on its updates.
defaults: [active, shared/morph@_here_, _self_]
name: morph_paper
_target_: lightning_modules.drift.morph_paper.MorphPaper
