"""Fitted models: the one Gaussian process, and the saved format."""
