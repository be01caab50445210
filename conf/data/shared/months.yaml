# @package data
defaults: [given, _self_]
protocol: months
noise_type: symmetric  # size_preserving does not exist for two classes of unequal size
keep_copies_together: false  # as in the papers
