"""Ensembles of scikit-learn classifiers: members, what they read, and how their answers are combined."""
