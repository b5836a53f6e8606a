"""The sums that the indices are made of, and the choice among the routes to them."""
