# python train.py method=vanilla backbone=resnet50 data=images data.path=FOLDER
defaults: [/recipe/shared/raw@_global_.recipe, _self_]
name: resnet50
features: ${oc.select:data.features,bytes}  # rgb, grey, or bytes, which are drawn as a grey image
side: ${oc.select:data.side,224}  # of the network's input, at least 32
channels: 64  # of the first layer; the others follow
