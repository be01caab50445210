# All nine groups, transformed with the paper's settings.
defaults: [default, _self_]
name: f9t9
names: true
log: false
modulus: 256
