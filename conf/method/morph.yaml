# python train.py method=morph data=apigraph
# MORPH, with each update checked against the anchor: the model after its last training on real labels.
defaults: [morph_paper, _self_]
name: morph
_target_: lightning_modules.drift.morph.Morph
malware_threshold: 0.9
paired_rows: 4096
held_back: 0.1  # the share of initial rows that pseudo-label updates never train on
most_false_positives: 0.01  # how far the error rate on those rows may rise above the anchor's; the next likewise
most_false_negatives: 0.05
regained: 0.5  # allowance = this x (the training share of malware - the share that the anchor flags)
overshoot: 1.5  # a model that flags this many allowances more of a new month than the anchor moves halfway back to it
most_moved: 0.25  # verdicts that one update may change, as a share of the rows flagged
halvings: 2  # a harmful update is tried at half its size this often, before it is undone
