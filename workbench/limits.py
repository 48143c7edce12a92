"""Limits on size and time, each well above real use. Assign to one to change it."""

from numbers import Real

from workbench.errors import WorkbenchError

FILE_BYTES = 256 * 2**20
"""One input, the text of one stage, or what one pass prints."""
NESTING_DEPTH = 200
"""Brackets inside brackets in IR text. MLIR overflows its stack some way past this."""
PASS_SECONDS = 120.0
RUN_SECONDS = 120.0
FAST_PATHS = True
"""Whether the interpreter takes its fast paths. Without them it is only slower."""
ALLOCATION_BYTES = 4 * 2**30
"""One buffer, tensor or vector of a run."""
WORKGROUPS = 2**24
OUTPUT_BYTES = 64 * 2**20
"""What one run prints."""
WORKER_MEMORY_SHARE = 0.5
"""Of the machine's memory, for one worker process."""
REWRITES = 200
"""Sub-stages shown for one pass: single rewrites, or applied transform ops."""
PATTERN_LOG_BYTES = 64 * 2**20
"""What MLIR may write about its patterns while one pass is explained."""
REWRITES_OF_ONE_OP = 1000
"""Python patterns that rewrite one op this often are taken to go on for ever."""
GRAPH_NODES = 60
"""Drawn at once; a larger graph is drawn as a neighbourhood."""
LAYOUT_ROUNDS = 1024
"""Tiles per subgroup of one round-robin access, which attach-xegpu-layouts unrolls."""


def current() -> dict[str, object]:
    """As the user has set them, for a worker to take over."""
    return {name: value for name, value in globals().items() if name.isupper()}


def file_limit() -> str:
    """To end a refusal with."""
    return f"{FILE_BYTES / 2**20:g} MiB, which is the limit (workbench.limits.FILE_BYTES)"


def allocation_limit() -> str:
    """To end a refusal with."""
    size = f"{ALLOCATION_BYTES / 2**30:g} GiB"
    return f"{size}, which is the limit (workbench.limits.ALLOCATION_BYTES)"


def check_timeout(seconds: object) -> None:
    if seconds is not None and not (isinstance(seconds, Real) and float(seconds) > 0):
        raise WorkbenchError(f"timeout= is a number of seconds above 0, not {seconds!r}.")
