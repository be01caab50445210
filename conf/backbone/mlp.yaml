name: mlp
hidden: ${recipe.hidden}
batch_norm: ${recipe.batch_norm}
dropout: ${recipe.dropout}
