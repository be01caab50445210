# python train.py method=morse_paper
# MORSE as the paper's text has it: hard pseudo-labels and no BatchNorm.
defaults: [morse, /recipe/shared/no_batch_norm@_global_.recipe, _self_]
name: morse_paper
beta: 0.999
warm_up_epochs: 5
temperature: 0
given_share: 0
threshold: 0.95
count_threshold: ${.threshold}
count_rows: doubted
