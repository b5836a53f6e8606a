"""From a file to named columns. `formats.read` is the way in."""
