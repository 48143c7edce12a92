"""The parts of `linalg-to-xegpu`."""
