"""Messages, and their way to the broker."""
