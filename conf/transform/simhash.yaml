# SimHash in the place of minHash.
defaults: [minhash, _self_]
name: simhash
blocks: simhash
