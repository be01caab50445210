# python train.py method=morph data=apigraph
# MORPH, with each update checked against the anchor: the model as it last learnt from real labels.
defaults: [morph_paper, _self_]
name: morph
_target_: lightning_modules.drift.morph.Morph
malware_threshold: 0.9
paired_rows: 4096
held_back: 0.1  # the share of initial rows that pseudo-label updates never train on
most_false_positives: 0.01  # on those rows, beyond the anchor's rate
most_false_negatives: 0.05
regained: 0.5  # updates may flag this part of the gap between the anchor's share of malware and the usual share
overshoot: 1.5  # on a new month that many times as much, or the model goes halfway back to the anchor
most_moved: 0.25  # verdicts that one update may change, for each row flagged
halvings: 2  # a harmful update is tried at half its size this often, before it is undone
