"""The live view, health check and metrics."""
