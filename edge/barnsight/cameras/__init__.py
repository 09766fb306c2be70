"""Streams and files in, frames out."""
