# @package data
defaults: [given, _self_]
protocol: benchmark
target: family
imbalance: 20
keep_copies_together: false  # as in the papers
