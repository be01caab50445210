# python train.py method=label_sanitization
defaults: [shared/neural@_here_, _self_]
name: label_sanitization
_target_: lightning_modules.noise.cleaning.label_sanitization.LabelSanitization
neighbours: 10
agreement: 0.5  # the share of neighbours that changes a label
passes: 10
