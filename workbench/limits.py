"""Limits on size and time, each well above real use. Assign to one to change it."""

FILE_BYTES = 256 * 2**20
NESTING_DEPTH = 200
"""Brackets inside brackets in IR text. MLIR overflows its stack some way past this."""
PASS_SECONDS = 120.0
RUN_SECONDS = 120.0
ALLOCATION_BYTES = 4 * 2**30
"""One buffer, tensor or vector of a run."""
WORKGROUPS = 2**24
WORKER_MEMORY_SHARE = 0.5
"""Of the machine's memory, for one worker process."""
