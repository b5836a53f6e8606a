"""Kernel matrices that are never stored, and the sums that the core takes of them."""
