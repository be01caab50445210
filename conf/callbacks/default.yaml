checkpoint:
  every_seconds: 60  # at the first end of an epoch after this long
curves:  # recall on a sample of test rows, for TensorBoard only
  every_n_epochs: 10
  rows: 1000
