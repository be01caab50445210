# f9t9 with simhash for names and numbers alike.
defaults: [simhash, _self_]
name: f9t9_simhash
names: true
