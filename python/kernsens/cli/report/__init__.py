"""What a command found, as text, CSV, JSON or a page."""
