# It has the other keys so that a sweep over transforms can set them.
defaults: [default, _self_]
name: none
