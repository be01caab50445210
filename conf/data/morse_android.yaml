# python train.py data=morse_android
defaults: [shared/given, _self_]
name: morse_android
keep_copies_together: false  # as in the papers
reader:
  _target_: datamodules.sources.morse_release.read
  data_dir: ${data_dir}
  needs_true: ${data.true_labels}
  stem: android
  space: morse_android
  origin: The set is not published. Ask its authors (https://github.com/nuwuxian/morse), and save it with the keys X_train, y_train, X_test and y_test.
