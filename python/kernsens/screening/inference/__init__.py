"""What the sums say: p-values and standard errors."""
