"""The settings and the code of a run, as plain values that its folder can record."""
