"""Methods that clean the labels first, and then train a plain network."""
