"""Moves a case's transform scripts into its module, so that one file holds the whole case."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from workbench.errors import WorkbenchError
from workbench.ir.bindings import ir
from workbench.ir.native.modules import printed
from workbench.lowering.op_paths import native_children
from workbench.lowering.step import PRELOAD_LIBRARY, TRANSFORM_INTERPRETER, Script
from workbench.passes.building import nested_ops
from workbench.triage.case import Sighting, observe

_SEQUENCE = "transform.named_sequence"
_MARK = "transform.with_named_sequence"


def with_scripts_inside(sighting: Sighting) -> Sighting:
    """They go to the top level, from where `symbol-dce` can remove them before a run."""
    case = sighting.case
    if all(step.name != TRANSFORM_INTERPRETER for step in case.steps):
        return sighting
    scripts = list(dict.fromkeys(script for step in case.steps for script in step.scripts))
    steps = tuple(replace(step, scripts=()) for step in case.steps if step.name != PRELOAD_LIBRARY)
    with suppress(WorkbenchError):
        whole = replace(case, steps=steps).with_text(case.stage.snapshot.apply(_gather, scripts))
        again = observe(whole)
        if again and again.symptom == sighting.symptom:
            return again
        if scripts:
            return replace(sighting, case=whole)
    return sighting


def _gather(module: Any, scripts: list[Script]) -> str:
    """In the worker. A given script wins over the file's own, and that over a library."""
    parsed = [(each, ir.Module.parse(each.text).operation) for each in scripts]
    holders = [op for script, op in parsed if not script.preloaded]
    holders += [module, *(op for script, op in parsed if script.preloaded)]
    sequences = [op for holder in holders for op in nested_ops(holder) if op.name == _SEQUENCE]
    chosen: dict[str, Any] = {}
    for op in sorted(sequences, key=lambda op: not len(op.regions[0].blocks)):
        chosen.setdefault(op.attributes["sym_name"].value, op)
    copies = [op.clone(False) for op in chosen.values()]
    for op in [each for each in nested_ops(module) if each.name == _SEQUENCE]:
        op.erase()
    for op in native_children(module):
        if _MARK in op.attributes and not native_children(op):
            op.erase()
    for copy in copies:
        module.regions[0].blocks[0].append(copy)
    module.attributes[_MARK] = ir.UnitAttr.get()
    return printed(module)
