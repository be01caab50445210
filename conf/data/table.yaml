# python train.py data=table data.path=mine.csv data.label=family
defaults: [shared/given, _self_]
name: table
path: null  # .csv, .tsv, .csv.gz or .parquet
label: null  # the column of labels
id: null  # a column that names each row; else rows are numbered from 0
time: null  # a column of dates, which is no feature; data.protocol=months needs them as 2019-08-29
drop: []  # other columns that are no features
reader:
  _target_: datamodules.sources.table.read
  path: ${data.path}
  label: ${data.label}
  id: ${data.id}
  time: ${data.time}
  drop: ${data.drop}
  protocol: ${data.protocol}
