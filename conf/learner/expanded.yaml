# ADAPT's first training: on the rows, augmented copies and mixup.
defaults: [/method/shared/neural@_here_, _self_]
name: expanded
_target_: lightning_modules.drift.adapt.Expanded
mask_share: ${oc.select:method.mask_share,0.1}
alpha: ${oc.select:method.alpha,0.2}
filtered: false
