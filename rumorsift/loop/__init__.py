"""The loop of fits: set up, start, then fit, score and pick in each round."""
