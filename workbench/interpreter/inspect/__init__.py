"""Looks inside a finished run."""
