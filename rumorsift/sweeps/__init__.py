"""Running a grid of experiments in this process, on workers, or under SLURM."""
