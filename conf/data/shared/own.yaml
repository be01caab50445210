# @package data
defaults: [given, _self_]
protocol: auto  # months for a monthly method, else given
train_months: auto  # months: the first that hold a third of the rows
keep: []  # columns to keep although the check for label leakage flags them
