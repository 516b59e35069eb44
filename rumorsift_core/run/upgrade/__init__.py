"""Bringing what earlier releases wrote into the current format."""
