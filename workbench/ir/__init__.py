"""Loading, diagnostics, IR as plain data, and the worker process that runs native code."""
