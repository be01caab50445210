# python train.py data=lamda
defaults: [shared/benchmark, _self_]
name: lamda
variant: null  # the folder to read under lamda/; null takes Baseline, or if there is none every Parquet file
reader:
  _target_: datamodules.sources.lamda.read
  data_dir: ${data_dir}
  variant: ${data.variant}
