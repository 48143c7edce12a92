"""The parts of `attach-xegpu-layouts`."""
