"""The demo: an embedded broker, the real daemon, and a subscriber that prints."""
