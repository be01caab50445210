# EMBER's imports and exports alone, untransformed.
defaults: [f9, _self_]
name: f2
groups: [imports, exports]
