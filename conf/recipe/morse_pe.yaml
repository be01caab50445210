# The release's settings for its real PE set.
hidden: [512, 512]
epochs: 140
lr_milestones: [10, 60, 90]
reweight_from: 45
warm_up_epochs: 5
threshold: 0.95
given_share: 0.3
