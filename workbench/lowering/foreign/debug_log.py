"""Has the user's tool run a pass with MLIR's debug log on. Only builds with assertions have one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from workbench.ir.model import Op
from workbench.ir.native.worker import WorkerDied
from workbench.ir.snapshot import Snapshot
from workbench.lowering.foreign.process import call_tool
from workbench.lowering.foreign.tool import GENERIC_FLAGS, call_step, text_for
from workbench.lowering.step import Step


@dataclass(frozen=True)
class DebugLog:
    text: str
    left: Op | None = None
    """The module that the pass left, where each op has the line of the input that it came from."""
    death: WorkerDied | None = None


def has_debug_log(tool: str) -> bool:
    try:
        return _knows_debug_flag(tool, Path(tool).stat().st_mtime_ns)
    except (OSError, WorkerDied):
        return False


@lru_cache(maxsize=16)
def _knows_debug_flag(tool: str, built_at: int) -> bool:
    return "--debug-only=" in call_tool(tool, ["--help-hidden"], "").output


def debug_log(
    given: Snapshot, step: Step, kinds: Sequence[str], most_bytes: int, *, located: bool
) -> DebugLog:
    """With `located`, each op in the log has its line in the input."""
    assert step.opt
    text = text_for(step.opt, given)
    flags = [f"--debug-only={','.join(kinds)}", "--mlir-disable-threading"]
    flags += GENERIC_FLAGS if located else ()
    try:
        reply = call_step(step, text, flags, logs_up_to=most_bytes)
    except WorkerDied as death:
        return DebugLog(death.output, death=death)
    if reply.status or not located:
        return DebugLog(reply.messages)
    return DebugLog(
        reply.messages, Snapshot(text.encode(), to_generic=lambda _: reply.output).module
    )
