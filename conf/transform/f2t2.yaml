# EMBER's imports and exports alone, with their names transformed.
defaults: [f2, _self_]
name: f2t2
names: true
