"""From the user's arguments to samples: which runs, which variables, in which units."""
