app_name: malfit train
header: ""
footer: ""
template: |
  Train and evaluate a malware classifier.

    malfit train method=morse data=bodmas_imb100_noise60 data_dir=FOLDER
    malfit train data=npz data.path=FILE.npz hydra.run.dir=RESULTS
    malfit train method=sift data=table data.path=mine.csv data.label=family
    malfit train method=scout data=apigraph labels_per_month=50
    malfit train -m method=vanilla,morse seed=0,1,2

  == Choices (group=choice) ==

  $APP_CONFIG_GROUPS
  == Settings for the choices given (key.subkey=value) ==

  $CONFIG
  Hydra's own flags: --hydra-help
