"""One module for each command. A command is a function of its arguments."""
