# python train.py data=npz data.path=FILE.npz
defaults: [shared/own, _self_]
name: npz
path: null
clean_path: null  # an .npz whose y_train holds the true training labels, for evaluation only
features: null  # what the columns are, such as ember_v2, so that the model can be given executables
reader:
  _target_: datamodules.sources.npz.read
  path: ${data.path}
  clean_path: ${data.clean_path}
  features: ${data.features}
