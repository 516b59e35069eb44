"""The cycle of fit, score and pick. It does not know who answers."""
