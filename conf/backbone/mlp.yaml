name: mlp
hidden: ${recipe.hidden}
batch_norm: ${recipe.batch_norm}
dropout: 0.0
