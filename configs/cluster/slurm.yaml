# The resources of each job in a sweep. Use it as follows:
#     lightning sweep --config configs/sweeps/pheme.yaml --slurm configs/cluster/slurm.yaml
# The keys are submitit's, apart from requeues. Put any other option of sbatch under additional_parameters.
# partition: gpu
time: 60  # in minutes; a job that needs longer is requeued, and resumes
gpus_per_node: 1
cpus_per_task: 4
mem: 16G
array_parallelism: 16  # how many jobs run at a time
requeues: 20  # how often a job may run out of time; requeues after pre-emption are not counted
setup:
  - export HF_HUB_OFFLINE=1  # download the encoders first, with lightning fetch
