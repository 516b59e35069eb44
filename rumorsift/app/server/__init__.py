"""The page's server. It holds a run and its table, and imports no model, so it starts at once and stays small."""
