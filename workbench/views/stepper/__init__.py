"""The stepper and its panes."""
