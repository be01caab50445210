# All nine of EMBER's groups, untransformed.
defaults: [default, _self_]
name: f9
numbers: none
