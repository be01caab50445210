# python train.py method=vanilla backbone=malconv data=files data.path=FOLDER
defaults: [/recipe/shared/raw@_global_.recipe, _self_]
name: malconv
embedding: 8
window: 500  # bytes; also the stride
filters: 128
hidden: [128]
