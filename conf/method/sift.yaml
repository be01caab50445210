# python train.py method=sift data=table data.path=mine.csv data.label=family
defaults: [shared/neural@_here_, _self_]
name: sift
_target_: lightning_modules.noise.sift.method.Sift
rounds: 4  # of estimating the label posteriors; 0 trains on the given labels
penalty: 5.0  # of the ridge classifier in those rounds
sifting_balance: 0.5  # in those rounds, a class's weight is size^-sifting_balance
final_penalty: 30.0
balance: 1.0  # the same for the saved model: 1 treats all families as equally likely, 0 as they are in training
epoch_share: 0.15  # of the rows, drawn for each epoch of the network
batch_growth: 8  # an MLP's batches grow up to so many times batch_size, while an epoch has over 32 of them
