"""The meaning of each op: one file for a dialect, found without being listed anywhere."""
