"""From a user's tables to posts. Nothing here imports torch, so that a file can be looked at in a moment."""
