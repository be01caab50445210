defaults: [lamda, _self_]
imbalance: 20
noise_rate: 0.3
