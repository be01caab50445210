# @package data
# given: every row, with the source's own split or a stratified hold-out.
# benchmark: fixed numbers of rows from the largest classes.
# months: train on the first months, then score and adapt month by month.
protocol: given
target: label  # or family, for a source that has both
true_labels: false  # train on the true labels, where the source has both kinds
corrections: null  # an edited copy of suspects.csv, or a list of them
test_share: 0.2  # given: held out when the source has no split
validation_share: 0.0  # of the training rows, held out with their given labels
keep_copies_together: true  # never split identical rows between training and test, or between folds
folds: null  # given: cross-validate on all rows, in so many stratified folds
fold: null  # run only this one, counted from 0
least_rows: 1  # the fewest rows that a class needs to be trained on
rows_each: null  # draw at most so many rows of each class, ignoring the source's own split
family: null  # report the recall on this family: a name, or a rank by size from 0
leave_out: false  # and keep it out of training
classes: 10  # benchmark
train_rows: 1000  # benchmark: for the largest class
test_rows: 500  # benchmark: for each class
imbalance: null  # the largest class's training rows over the smallest's; null reduces nothing
imbalance_type: step  # or exponential
noise_rate: 0.0  # the share of training labels to change
noise_type: size_preserving  # or symmetric, pair, lookalike, silhouette
train_months: null  # months: such as 2012, 2013-01..2013-06, ..2019-09 or [2019-10,2020-09]; other protocols use only these
validation_months: null  # months: scored and adapted to, but in no test mean
test_months: null  # months: null takes all that follow
top_families: null  # months: train on benign rows and this many of the largest families
drop_duplicates: false  # months: keep only the earliest row of each feature vector
benign: null  # which of two classes is not malware, if the labels do not say
