"""Nests a pass under the ops that it runs on, so that a pipeline need not spell them out."""

import re
from dataclasses import replace

from workbench.ir.ir_text import MODULE, without_aliases
from workbench.ir.snapshot import Snapshot
from workbench.lowering.step import Step
from workbench.lowering.units import Unit, unit_of

ANY_OP = "any"


def probe_pipeline(step: Step) -> str:
    """Under an empty module, MLIR checks this pipeline's nesting and finds nothing to run it on."""
    return f"{MODULE}({step.nested})"


def probe_module(step: Step) -> str:
    """That empty module. Its attributes make MLIR load the dialects of the step's anchors."""
    dialects = {anchor.partition(".")[0] for anchor in step.anchors if "." in anchor} - {"builtin"}
    marks = ", ".join(f"{dialect}.probe" for dialect in sorted(dialects))
    return f"module attributes {{{marks}}} {{}}" if marks else ""


def nesting_asked_for(step: Step, complaint: str) -> Step | None:
    """The step one level deeper, if that is what MLIR's complaint about it calls for."""
    needed = re.search(r"restricted to '([\w.]+)'|(unable to schedule pass)", complaint)
    anchor = needed and (needed[1] or ANY_OP)  # a pass on an interface, such as any function
    if not anchor or anchor in (*step.anchors, MODULE):
        return None
    return replace(step, anchors=(*step.anchors, anchor))


def reaching_its_ops(written: Step, nested: Step, given: Snapshot) -> list[Step]:
    """A pass that was written bare also finds its ops where the program has them deeper down."""
    if written.anchors or len(nested.anchors) != 1 or written.name != nested.name:
        return [nested]
    (anchor,) = nested.anchors
    top = unit_of(without_aliases(given.text).strip())
    ways = dict.fromkeys(_ways_to(top, anchor, ()))
    if not ways or (() in ways and anchor != ANY_OP):
        return [nested]
    return [replace(nested, anchors=(*way, anchor)) for way in ways]


def _ways_to(unit: Unit, anchor: str, way: tuple[str, ...]) -> list[tuple[str, ...]]:
    ways = []
    for child in unit.children.values():
        op = child.head.op
        is_anchor = op.endswith("func") if anchor == ANY_OP else op == anchor
        ways += [way] if is_anchor else _ways_to(child, anchor, (*way, op))
    return ways
