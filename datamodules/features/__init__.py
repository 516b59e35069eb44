"""Featurizers: hashable callables that turn texts into columns."""
