"""The search for an input on which a stage departs from the input program."""
