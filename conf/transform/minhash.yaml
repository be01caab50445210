# Numbers too go through minHash.
defaults: [default, _self_]
name: minhash
numbers: blocks
modulus: 256
