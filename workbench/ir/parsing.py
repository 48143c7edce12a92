"""Has MLIR parse the user's text, and explains it when MLIR will not."""

import re
from bisect import bisect_left
from collections.abc import Callable
from itertools import accumulate
from operator import indexOf
from typing import Any

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.bindings import Build, ir
from workbench.ir.cleaning import Part, code_only, without_locations
from workbench.ir.diagnostics import Diagnostic, diagnostics_of_error, excerpt, line_at
from workbench.ir.generic_form import disguises_for
from workbench.ir.native.modules import bytecode_of, keep, parsed, silent_refusal
from workbench.ir.native.worker import Job, WorkerDied, WorkerTimeout
from workbench.ir.native.worker_main import tell
from workbench.ir.parse_hints import hint_for
from workbench.ir.snapshot import Snapshot, ToGeneric

_STABLEHLO_OP = re.compile(r'(?:^|[\w] ?=|\{(?= ))[ \t]*"?(?:stable|[cvm])hlo\.\w+\b(?! =)', re.M)
_BROKEN_RULE = re.compile(r"'(?!xegpu\.)[\w.]+' op (?!requires attribute|attribute ')")
_DEPTH_CHANGE = dict.fromkeys(b"({[<", 1) | dict.fromkeys(b")}]>", -1) | {ord("\n"): 0}
_NOT_BRACKETS = bytes(set(range(256)) - set(_DEPTH_CHANGE))


def build_for(text: str) -> Build:
    is_stablehlo = "hlo." in text and _STABLEHLO_OP.search(re.sub(r"(?m)(^|\s)//.*", "", text))
    return "jaxlib" if is_stablehlo else "upstream"


def snapshot_of_text(text: str, build: Build) -> Snapshot:
    """For text that MLIR printed."""
    return Snapshot(Snapshot(text.encode(), build).apply(bytecode_of), build)


def text_snapshot(text: str, to_generic: ToGeneric | None = None) -> Snapshot:
    """For text that another tool printed, which is shown as it is."""
    return Snapshot(f"{text.strip()}\n".encode(), build_for(text), to_generic)


def parse_part(part: Part, name: str) -> tuple[Snapshot, tuple[Diagnostic, ...]]:
    """For text that a person wrote. Gives any warnings too. `name` is for messages."""
    text, build = part.in_place, build_for(part.text)
    outcome = _attempt(without_locations(text), build, lambda _: _check_nesting(text, name))
    if isinstance(outcome, bytes):
        return Snapshot(outcome, build), ()
    if newer := _as_newer_release(text, build, outcome):
        return newer
    if isinstance(outcome, list) and outcome:
        first, *notes = outcome
        raise _refusal(name, text, first, [note for note in notes if note.severity == "note"])
    line = None if isinstance(outcome, WorkerTimeout) else _line_that_causes(outcome, text, build)
    said = (
        f"MLIR's parser {outcome.message}"
        if isinstance(outcome, WorkerDied)
        else silent_refusal(text)
    )
    raise _refusal(name, text, Diagnostic("error", said, line), [])


def _as_newer_release(
    text: str, build: Build, outcome: list[Diagnostic] | WorkerDied
) -> tuple[Snapshot, tuple[Diagnostic, ...]] | None:
    """Generic form that MLIR 22 refuses is kept as text, unless it is wrong in any release."""
    if not isinstance(outcome, list) or not disguises_for(text):
        return None
    refusal = outcome[0] if outcome else Diagnostic("error", silent_refusal(text))
    snapshot = Snapshot(text.encode(), build)
    if _BROKEN_RULE.match(refusal.message) or snapshot.op_names is None:
        return None
    said = f"read as IR of a newer release, and not verified, since MLIR 22 says: {refusal.message}"
    return snapshot, (Diagnostic("warning", said.strip(), refusal.line),)


def _refusal(name: str, text: str, error: Diagnostic, notes: list[Diagnostic]) -> WorkbenchError:
    where = ":".join(str(part) for part in (name, error.line, error.column) if part)
    code = code_only(text).rstrip()
    is_cut_short = code.count("{") > code.count("}") and error.line == code.count("\n") + 1
    parts = [
        f"{where}: {error.message[:2000]}",
        excerpt(text, error.line, error.column),
        *map(str, notes),
        hint_for(error.message, line_at(text, error.line), is_cut_short),
    ]
    return WorkbenchError("\n".join(filter(None, parts)), error.line)


def _attempt(
    text: str, build: Build, meanwhile: Callable[[None], None] | None = None
) -> bytes | list[Diagnostic] | WorkerDied:
    """`meanwhile` runs here while the worker parses, and ends that by raising."""
    try:
        return Job(_parse, build=build, timeout=limits.PASS_SECONDS, on_message=meanwhile)(text)
    except WorkerDied as death:
        return death


def _parse(text: str) -> bytes | list[Diagnostic]:
    tell(None)
    try:
        module = parsed(text)
    except ir.MLIRError as error:
        return diagnostics_of_error(error)
    keep(module, data := bytecode_of(module))
    return data


def _line_that_causes(outcome: Any, text: str, build: Build) -> int | None:
    """Text cut off before the bad line fails with an ordinary message, so bisection finds it."""
    lines = text.rstrip().split("\n")

    def reaches_it(count: int) -> bool:
        attempt = _attempt("\n".join(lines[:count]), build)
        return isinstance(attempt, WorkerDied) if isinstance(outcome, WorkerDied) else attempt == []

    line = bisect_left(range(len(lines)), True, key=reaches_it)
    # A verifier runs only on the whole text, which blames the closing brace.
    return line if lines[line - 1].strip() != "}" else None


def _check_nesting(text: str, name: str) -> None:
    code = code_only(text).replace("->", "").replace("<=", "").replace(" >=", "")
    brackets = code.encode(errors="replace").translate(None, _NOT_BRACKETS)
    try:
        at = indexOf(accumulate(map(_DEPTH_CHANGE.__getitem__, brackets)), limits.NESTING_DEPTH + 1)
    except ValueError:
        return
    line = brackets.count(b"\n", 0, at) + 1
    raise WorkbenchError(
        f"{name}:{line}: brackets are nested over {limits.NESTING_DEPTH} deep, which is the "
        "limit (workbench.limits.NESTING_DEPTH).",
        line,
    )
