"""The models that ``lightning export`` writes. They hold no post, and only score."""
