"""Runs transform scripts."""
