"""Views of runs and checks."""
