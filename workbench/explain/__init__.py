"""Answers questions about one stage or pass."""
