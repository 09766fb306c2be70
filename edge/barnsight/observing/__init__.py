"""From a camera's faces to what people read: zones, visits, coverage and advice."""
