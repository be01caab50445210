# python train.py method=vanilla backbone=resnet50 data=images data.path=FOLDER
defaults: [shared/given, _self_]
name: images
path: null  # a folder of images; without data.labels, one subfolder for each class
labels: null  # a table that labels them, as for data=files
id: null
label: null
features: rgb  # or grey
side: 224
reader:
  _target_: datamodules.sources.images.read
  path: ${data.path}
  labels: ${data.labels}
  label: ${data.label}
  id: ${data.id}
  features: ${data.features}
  side: ${data.side}
