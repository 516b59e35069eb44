"""A run: its posts, answers and questions, and the folder that holds them."""
