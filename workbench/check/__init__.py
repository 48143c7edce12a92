"""Makes inputs, compares runs, and blames the pass that changed the answer."""
