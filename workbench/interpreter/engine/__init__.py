"""Runs regions, loops and launches."""
