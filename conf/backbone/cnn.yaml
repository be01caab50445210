name: cnn
channels: 16  # of the first convolution; the second has twice as many
hidden: [256, 256]
batch_norm: ${recipe.batch_norm}
dropout: ${recipe.dropout}
