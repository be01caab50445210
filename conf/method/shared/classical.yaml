_target_: lightning_modules.classical.learner.Learner
folds: 3  # for the out-of-fold predictions that rank suspects.csv and the selection
select: false  # MORSE's small-loss selection and pseudo-labels
kept_share: 0.15
threshold: 0.95
reweight: ${.select}  # class-balanced weights
beta: 0.9999
