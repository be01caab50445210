# The release has none for this set: these are the PE set's, with the paper's 100 epochs.
defaults: [morse_pe, _self_]
epochs: 100
