"""From the user's arguments to checked runs, and from their units to scaled inputs."""
