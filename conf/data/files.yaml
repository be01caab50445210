# python train.py data=files data.path=FOLDER
defaults: [shared/given, _self_]
name: files
path: null  # a folder of samples; without data.labels, one subfolder for each class
labels: null  # a CSV or Parquet table that labels them
id: null  # its column of SHA-256s, paths or names; null looks for the usual headings
label: null  # its column of labels; null takes label or family
features: ${recipe.features}  # ember_v2, morse_1024, your own extractor as MODULE.CLASS, or for a raw-input backbone bytes
length: 2000000  # of raw bytes
reader:
  _target_: datamodules.sources.executables.read
  path: ${data.path}
  labels: ${data.labels}
  label: ${data.label}
  id: ${data.id}
  features: ${data.features}
  length: ${data.length}
  cache_dir: ${cache_dir}
