"""What is measured and logged beside a run."""
