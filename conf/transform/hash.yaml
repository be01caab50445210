# Each block is hashed whole.
defaults: [minhash, _self_]
name: hash
blocks: hash
