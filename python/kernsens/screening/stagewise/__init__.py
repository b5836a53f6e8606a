"""Stagewise screening: fit a process to the inputs found, and test the others against what is left.

docs/mathematics.md has the method. A variable is a column of the table, or a group of columns.
"""
