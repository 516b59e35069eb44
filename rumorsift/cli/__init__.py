"""The commands and their settings: the only code that knows argv and jsonargparse."""
