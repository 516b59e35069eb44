# Each job's resources: lightning sweep --config configs/sweeps/pheme.yaml --slurm configs/cluster/slurm.yaml
# The names are submitit's. Any other option of sbatch goes under additional_parameters.
# partition: gpu
time: 60  # minutes; a job that needs more is requeued, and resumes
gpus_per_node: 1
cpus_per_task: 4
mem: 16G
array_parallelism: 16  # jobs at a time
requeues: 20  # for running out of time; pre-emption has no limit
setup:
  - export HF_HUB_OFFLINE=1  # after lightning fetch
