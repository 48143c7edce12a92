"""The reference: runs a stage as it is written, on NumPy, and watches for faults."""
