# f9t9 with minhash for names and numbers alike.
defaults: [minhash, _self_]
name: f9t9_minhash
names: true
