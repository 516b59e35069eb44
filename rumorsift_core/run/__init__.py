"""A run: its posts, classes, answers, questions and rounds, and the folder that keeps them."""
