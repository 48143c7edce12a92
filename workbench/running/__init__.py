"""Picks a back end and makes arguments for a run."""
