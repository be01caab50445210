batch_norm: false
