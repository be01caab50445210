# python train.py method=hi_enc_morph data=apigraph labels_per_month=100
defaults: [hi_enc, shared/morph@_here_, _self_]
name: hi_enc_morph
_target_: lightning_modules.drift.hi_enc.HiEncMorph
