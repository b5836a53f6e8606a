"""Screening of runs that come in batches, or lie in partitions."""
