# python train.py -m hydra/launcher=slurm hydra.launcher.partition=gpu method=vanilla,morse seed=0,1,2
# One SLURM job for each run, with a GPU for each of trainer.devices.
defaults: [submitit_slurm, _self_]
nodes: ${trainer.num_nodes}
tasks_per_node: ${trainer.devices}
gpus_per_node: ${trainer.devices}
cpus_per_task: 4
mem_gb: 16
timeout_min: 60
max_num_timeout: 3  # a job that runs out of time is queued again, and resumes
