# python train.py data=morse_pe
defaults: [shared/given, _self_]
name: morse_pe
keep_copies_together: false  # as in the papers
reader:
  _target_: datamodules.sources.morse_release.read
  data_dir: ${data_dir}
  needs_true: ${data.true_labels}
  stem: malware
  space: morse_1024
  origin: Download it and malware_true.npz by the link in https://github.com/nuwuxian/morse.
