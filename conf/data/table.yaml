# python train.py data=table data.path=mine.csv data.label=family
defaults: [shared/own, _self_]
name: table
path: null  # CSV, TSV, Parquet or Excel, compressed or not
sheet: null  # a workbook's sheet; else the visible one with the most cells
header: null  # whether the first row names the columns, if that is ambiguous; if not, they are numbered from 0
label: null  # the column of labels
no_label: null  # the cells that mean no label, such as [NA,unknown]; else the usual ones, such as #N/A and null
labels: null  # a second table that has that column, joined by id
id: null  # a column that names each row; else rows are numbered from 0
time: null  # a column of dates, for the monthly methods
date_order: null  # dmy, mdy or ymd, for ambiguous dates such as 03/04/2020
clean_label: null  # a column of true labels, for evaluation only
families: null  # a column of families, where the label is benign or malware
drop: []  # other columns that are not features
text: []  # columns that hold categories, although they look like numbers
stray_cells: refuse  # or missing: for non-numeric cells in a numeric column, also at prediction
reader:
  _target_: datamodules.sources.table.read
  path: ${data.path}
  label: ${data.label}
  labels: ${data.labels}
  id: ${data.id}
  time: ${data.time}
  date_order: ${data.date_order}
  clean_label: ${data.clean_label}
  families: ${data.families}
  drop: ${data.drop}
  text: ${data.text}
  sheet: ${data.sheet}
  header: ${data.header}
  no_label: ${data.no_label}
  stray_cells: ${data.stray_cells}
  protocol: ${data.protocol}
  train_months: ${data.train_months}
