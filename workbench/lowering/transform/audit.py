"""Finds what `transform-interpreter` would keep quiet about, by running its script again."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from workbench import limits
from workbench.ir.diagnostics import Diagnostic, collected_diagnostics
from workbench.ir.native.modules import bytecode_of, opened, printed
from workbench.lowering.step import Step
from workbench.lowering.transform.record import Application
from workbench.lowering.transform.run import ScriptRun

_SUPPRESSED_FAILURES = 20
_HUGE_VECTOR = 2**16
_VECTOR = re.compile(r"vector<((?:\d+x)+)\w+>")


def apply_audited(module: Any, step: Step, said: list[Diagnostic]) -> bool:
    """Runs the step in place. Adds what MLIR does not say to `said`."""
    run = ScriptRun(module, step)
    if not run.sites:
        return run.plain()
    hides_failures = any(site.is_suppressed for site in run.sites)
    given = bytecode_of(module) if hides_failures or run.could_see_probes else b""
    if run.could_see_probes:
        succeeded = run.plain()
        with _silent_run(given, step) as (run, _):
            run.probed()
    else:
        succeeded = run.probed()
    if hides_failures:
        _find_suppressed_failures(given, step, run)
    found = {each.site for each in run.applications if not each.matched_nothing}
    worrying = [each for each in run.applications if each.failure or each.site not in found]
    said += dict.fromkeys(warning for each in worrying for warning in each.warnings())
    if succeeded:
        said += _huge_vector_warning(module, run.applications)
    elif run.open:
        said.append(run.open[-1].place.says("note", "is where the script stopped"))
        said += _memref_padding_note(module, run.open[-1])
    return succeeded


def applications_of(given: bytes, step: Step) -> list[Application]:
    """Each transform op that ran, with its handles and the IR after it, up to the limit."""
    with _silent_run(given, step) as (run, _):
        run.probed(snapshots=limits.REWRITES)
    if any(site.is_suppressed for site in run.sites):
        _find_suppressed_failures(given, step, run)
    return run.applications


@contextmanager
def _silent_run(given: bytes, step: Step) -> Iterator[tuple[ScriptRun, list[Diagnostic]]]:
    """What the script prints this time is taken back out of the worker's output."""
    printed_so_far = os.fstat(1).st_size
    with opened(given) as module, collected_diagnostics(module.context) as said:
        yield ScriptRun(module, step), said
    os.ftruncate(1, printed_so_far)


def _find_suppressed_failures(given: bytes, step: Step, real: ScriptRun) -> None:
    """MLIR destroys their messages. So the script runs again for each, made to stop there."""
    known: set[int] = set()
    for _ in range(_SUPPRESSED_FAILURES):
        with _silent_run(given, step) as (run, said):
            if run.probed(known_failures=known):
                return
        hiding = [each.site for each in run.open if each.is_suppressed]
        if not hiding or hiding[-1] in known:
            return
        position = next(i for i, each in enumerate(run.applications) if each is run.open[-1])
        if position >= len(real.applications):
            return
        failed = real.applications[position]
        if real.open and failed is real.open[-1]:  # that one was not hidden
            return
        errors = [each.message for each in said if each.severity == "error"]
        failed.failure = errors[-1] if errors else "MLIR gives no reason"
        known.add(hiding[-1])


def _memref_padding_note(module: Any, failed: Application) -> list[Diagnostic]:
    """MLIR says only "failed to pad op", and logs no reason."""
    if not failed.place.op.startswith("transform.structured.pad"):
        return []
    if not re.search(r"linalg\.\w+ .*outs\(.*: memref<", printed(module)):
        return []
    message = (
        "works only on tensors, since a memref cannot grow, and this program has ops on memrefs. "
        "Pad before bufferizing, or vectorize with vector_sizes, which masks in place of padding."
    )
    return [failed.place.says("note", message)]


def _huge_vector_warning(module: Any, applications: list[Application]) -> list[Diagnostic]:
    places = [each.place for each in applications if "vectorize" in each.place.op]
    vectors = _VECTOR.finditer(printed(module)) if places else ()
    sizes = {found[0]: math.prod(map(int, found[1].split("x")[:-1])) for found in vectors}
    largest = max(sizes, key=sizes.__getitem__, default=None)
    if largest is None or sizes[largest] <= _HUGE_VECTOR:
        return []
    message = (
        f"left a {largest}, which has {sizes[largest]:,} elements. Lowering unrolls vectors, "
        "so this one will hardly compile. Tile first, then vectorize the tile."
    )
    return [places[-1].says("warning", message)]
