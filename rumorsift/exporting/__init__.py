"""A model that can leave its run's folder, since it holds no post."""
