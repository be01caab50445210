# python train.py method=morph data=bodmas_temporal
# Malware was collected from 2019-08-29 on. Benign rows go back to 2007, and all train.
defaults: [bodmas, shared/months, _self_]
name: bodmas_temporal
train_months: ..2019-09
validation_months: 2019-10
