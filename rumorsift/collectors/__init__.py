"""Following feeds, and keeping each of their posts once."""
