"""Methods for noisy, imbalanced labels. Each has a YAML file and a test file of the same name."""
