"""What can be read from the inputs about how the runs were chosen."""
