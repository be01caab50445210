# python train.py -m transform=none,default data=big2015
name: default
key_file: null  # from `malfit share keygen`; null makes a key from the seed, which is no secret
numbers: matrix  # or blocks, or none
matrices: 4  # R
log: true  # take the signed logarithm before the matrices
modulus: null  # of transformed numbers
blocks: minhash  # or hash, simhash: for bytes, pixels, names, and numbers: blocks
window: null  # W; null is 4, or one pixel
gram: null  # N; null is 2, or 1 for pixels
blank: true  # remove addresses from raw bytes first
names: false  # EMBER: transform the names of imports and exports, in the place of their columns. Needs records
groups: null  # EMBER: the feature groups to keep; null keeps all nine
test: same  # what test rows get: same, other_key, other_window or untransformed
