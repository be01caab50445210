name: encoder
hidden: ${recipe.hidden}  # the last is the embedding's size
head: [100, 100]
dropout: ${recipe.dropout}
