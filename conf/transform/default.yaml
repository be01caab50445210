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
blank: true  # raw bytes: zero addresses first. false also turns off the next two
blank_all_text: ${.blank}  # zero every run of text
hide_length: ${.blank}  # drop zero blocks and runs of one block, then cut to a power of two of blocks
names: false  # EMBER: transform the names of imports and exports, in the place of their columns. Needs records
groups: null  # EMBER: the feature groups to keep; null keeps all nine
test: same  # what test rows get: same, other_key, other_window or untransformed
