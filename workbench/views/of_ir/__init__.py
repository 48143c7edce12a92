"""Views of IR, layouts and passes."""
