defaults: [big2015, _self_]
imbalance: 20
noise_rate: 0.6
