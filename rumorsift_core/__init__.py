"""Posts, the files that they come from, and the run that keeps them. Nothing here imports torch."""
