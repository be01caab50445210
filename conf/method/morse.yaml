# python train.py method=morse
# The settings of the authors' release, which made the published numbers.
defaults: [shared/neural@_here_, _self_]
name: morse
_target_: lightning_modules.noise.morse.Morse
reweight: true
warm_up_epochs: ${recipe.warm_up_epochs}  # on all given labels; they count towards trainer.max_epochs
kept_share: 0.15  # d: the share of each given class whose labels are trusted
doubted_ratio: 6  # doubted rows in a step, for each kept row
doubted_weight: 1.0  # lambda
weak_share: 0.1  # of cells replaced
strong_share: 0.2
augmentation: marginal  # or class: values come from rows with the same given label
temperature: 0.5  # sharpens the pseudo-label; 0 takes the argmax
given_share: ${recipe.given_share}  # the given label's part in the pseudo-label
threshold: ${recipe.threshold}  # tau: the confidence that a pseudo-label needs
count_threshold: 0.95  # the confidence that a prediction needs to count towards the pseudo-labels' weights
count_rows: all  # whose predictions are counted: all or doubted
