"""What `train.py` does with a config. Only this package and `train.py` see a `DictConfig`."""
