# Lightning callbacks. Add one with +callbacks.NAME._target_=CLASS and +callbacks.NAME.ARGUMENT=VALUE.
checkpoint:
  _target_: callbacks.checkpoint.LastCheckpoint
  every_seconds: 60  # at the first end of an epoch after this long
curves:  # recall on a sample of test rows, to look at
  _target_: callbacks.curves.Curves
  every_n_epochs: 10
  rows: 1000
# These two need data.validation_share. Turn one off with callbacks.early_stopping=null.
early_stopping:
  _target_: pytorch_lightning.callbacks.EarlyStopping
  monitor: ${oc.select:callbacks.best.monitor,validation/accuracy}
  mode: ${oc.select:callbacks.best.mode,max}
  patience: 30  # epochs
best:  # the saved model is that of the best epoch
  _target_: callbacks.best.BestWeights
  monitor: validation/accuracy
  mode: max
