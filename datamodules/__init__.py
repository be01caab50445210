"""From files to training and test rows. Only `training_rows` imports torch."""
