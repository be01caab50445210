defaults: [lamda, _self_]
imbalance: 100
noise_rate: 0.6
