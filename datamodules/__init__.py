"""Corpora, their splits, and the features that models read."""
