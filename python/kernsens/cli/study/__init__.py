"""From the columns of one or two files to the arguments of an analysis."""
