"""Labels: which to ask for, who gives them, and the page on which a person does."""
