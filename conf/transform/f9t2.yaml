# All nine groups. Only the names of imports and exports are transformed.
defaults: [f9, _self_]
name: f9t2
names: true
