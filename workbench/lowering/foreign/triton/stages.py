"""Makes stages of Triton's IR, shown in its own syntax and run from its generic form."""

import re
from dataclasses import replace
from importlib.util import find_spec

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.diagnostics import excerpt
from workbench.ir.native.worker import Job, WorkerDied
from workbench.ir.parsing import text_snapshot
from workbench.lowering.foreign.triton import native
from workbench.lowering.source_map import SourceMap
from workbench.lowering.stage import Stage
from workbench.lowering.step import Step

_FUNCTION = re.compile(r"(?m)^\s*tt\.func\b")
_LIBRARY = re.compile(r"[/\\]triton[/\\](language|experimental)[/\\]")


def is_triton(text: str) -> bool:
    """Whether the text has a function in Triton's own syntax."""
    return "tt.func" in text and bool(_FUNCTION.search(text))


def is_triton_stage(stage: Stage) -> bool:
    """Whether it is in Triton's syntax, so that Triton's passes can run on it."""
    return stage.snapshot.to_generic is generic_form


def require_triton() -> None:
    """Says what to install, if Triton is missing."""
    if not find_spec("triton"):
        raise WorkbenchError(
            "This needs Triton, which is not installed. On Linux, install it with: "
            "pip install 'mlir-workbench[triton]'"
        )


def generic_form(text: str) -> str:
    """The IR as Triton's own parser reads it."""
    if not is_triton(text) and "llvm.func" in text:
        raise WorkbenchError("Triton's stages run only up to the conversion to LLVM.")
    require_triton()
    try:
        return Job(native.print_generic, timeout=limits.PASS_SECONDS)(text)
    except WorkerDied as death:
        raise WorkbenchError(f"Triton's parser {death.message}") from None


def make_stage(text: str, name: str, step: Step | None, previous: Stage | None) -> Stage:
    """The stage for text that Triton printed, with or without locations."""
    source_map = SourceMap(text, _LIBRARY)
    snapshot = text_snapshot(source_map.text, generic_form)
    if previous and previous.snapshot == snapshot:
        snapshot = previous.snapshot
    return Stage(snapshot, name, snapshot.text, step, previous, source_map=source_map)


def load_stage(text: str, name: str) -> Stage:
    """A `.ttir` or `.ttgir` file. It is parsed now, so that an error names a line of the file."""
    stage = replace(make_stage(text, name, None, None), source=text)
    try:
        stage.snapshot.module  # noqa: B018
    except WorkbenchError as refusal:
        if refusal.line is None:
            raise
        line = SourceMap(text, _LIBRARY).line_before_stripping(refusal.line)
        message = f"{name}:{line}: {refusal.message}\n{excerpt(text, line, 1)}"
        raise WorkbenchError(message, line) from None
    return stage
