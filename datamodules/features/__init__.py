"""Featurizers: callables that turn texts into columns."""
