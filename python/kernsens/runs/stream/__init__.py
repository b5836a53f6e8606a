"""Runs that are never all in memory: their counts by level, and a random sample of them."""
