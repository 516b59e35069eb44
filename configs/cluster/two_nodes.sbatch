#!/usr/bin/env bash
# Runs one experiment on two nodes with four GPUs each. Activate the environment, and then submit it:
#     sbatch configs/cluster/two_nodes.sbatch --config configs/ddt.yaml --model.trainable_layers all
#SBATCH --job-name=rumorsift
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu

# Shortly before its time is up the job goes back in the queue, and then resumes after its last complete round.
trap 'scontrol requeue "$SLURM_JOB_ID"' USR1
export HF_HUB_OFFLINE=1 # download the encoder first, with lightning fetch

srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" rumorsift fit "$@" \
    --trainer.devices "$SLURM_NTASKS_PER_NODE" --trainer.num_nodes "$SLURM_JOB_NUM_NODES" &
wait $!
