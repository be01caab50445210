# f9t9 with hash for names and numbers alike.
defaults: [hash, _self_]
name: f9t9_hash
names: true
