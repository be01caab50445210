# python train.py method=lightgbm data=ember
# For avclass families: data.target=family, and for the largest only data.protocol=benchmark.
defaults: [shared/given, _self_]
name: ember
release: 2018  # or 2017_2, or 2017 (version 1)
keep_copies_together: false  # as in the papers
reader:
  _target_: datamodules.sources.ember.read
  data_dir: ${data_dir}
  release: ${data.release}
  cache_dir: ${cache_dir}
