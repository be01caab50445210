# python train.py method=reweighted
defaults: [vanilla, _self_]
name: reweighted
reweight: true
