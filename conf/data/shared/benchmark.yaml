# @package data
defaults: [given, _self_]
protocol: benchmark
target: family
imbalance: 20
