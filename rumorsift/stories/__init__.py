"""Grouping posts into stories, and matching them with known fact-checks."""
