# python train.py -m hydra/launcher=parallel method=vanilla,morse seed=0,1,2
# Jobs side by side on this machine. They divide its cores, and spread over its GPUs.
defaults: [joblib, _self_]
n_jobs: -1  # one for each core; with GPUs, set two to four for each GPU
batch_size: "1"
