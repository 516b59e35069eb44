"""More than one process: the ranks of an experiment, and the workers of a sweep."""
