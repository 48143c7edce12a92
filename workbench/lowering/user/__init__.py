"""Runs the user's Python passes and patterns."""
