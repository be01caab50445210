# python train.py method=morse data=bodmas_families_temporal
# MORSE's appendix 10.8. Its first test window overlaps its training, so this one starts a month later.
defaults: [bodmas_temporal, _self_]
name: bodmas_families_temporal
target: family
top_families: 10
validation_months: null
test_months: [2019-10, 2020-09]
