"""Predicting first and learning later, along a stream that drifts."""
