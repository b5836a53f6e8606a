"""A kernel on the user's own points: its Gram matrix and its spectrum."""
