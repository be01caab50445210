# python train.py method=vanilla backbone=vgg16 data=files data.path=FOLDER
defaults: [resnet50, _self_]
name: vgg16
hidden: [4096, 4096]
dropout: 0.5
