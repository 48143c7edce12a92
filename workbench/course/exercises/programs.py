"""A learner's program: read under its own names and lines, and asked what it really uses."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from workbench.course.exercises.base import Wrong
from workbench.errors import WorkbenchError
from workbench.ir.model import Op
from workbench.ir.native.modules import printed
from workbench.ir.snapshot import Snapshot
from workbench.loading import load_program
from workbench.program import Program
from workbench.running.dispatch import request_of, with_arguments
from workbench.runs.entry import find_entry, functions_in


def as_typed(answer: object) -> Program:
    """Loads IR without printing it anew, so that messages use the learner's names and lines."""
    if isinstance(answer, Program):
        answer = answer.stage.source if answer.stage.previous is None else answer.text
    if not isinstance(answer, str):
        raise Wrong("give the IR as text, between triple quotes.")
    program = load_program(f"{answer}\n", name="your answer")  # the newline: it is not a path
    typed = Snapshot(program.stage.source.encode(), program.stage.snapshot.build, _generic_form)
    # IR pasted with a fence or a prompt around it loads, but is not IR as it stands.
    return Program(replace(program.stage, snapshot=typed)) if typed.op_names else program


def function_of(program: Program) -> Op:
    """The function to judge. An exercise has no `entry=` with which to choose among several."""
    try:
        return find_entry(program.module)
    except WorkbenchError:
        if not (names := [f"@{each.symbol}" for each in functions_in(program.module)]):
            raise
        raise Wrong(
            f"the task asks for one function, and your answer has {', '.join(names)}. "
            "Keep one, and any others that it calls."
        ) from None


def _generic_form(text: str) -> str:
    return Snapshot(text.encode()).apply(
        partial(printed, print_generic_op_form=True, enable_debug_info=True)
    )


def live_ops(program: Program) -> list[Op]:
    """Its ops, less those whose values nothing needs, and loops and branches that do nothing."""
    ops = list(program.module.walk())
    pending = [op for op in ops if not op.results and not _only_steers(op)]
    live = set(pending)
    while pending:
        op = pending.pop()
        ends = (block.ops[-1] for region in op.regions for block in region if block.ops)
        for needed in (op.parent, *ends, *(value.owner for value in op.operands)):
            if isinstance(needed, Op) and needed not in live:
                live.add(needed)
                pending.append(needed)
    return [op for op in ops if op in live]


def _only_steers(op: Op) -> bool:
    return op.name.startswith(("scf.", "affine.for", "affine.if")) or op.name.endswith(".yield")


def counting_arguments(program: Program) -> list[Any]:
    """Arguments that hold 0, 1, 2 and so on, in which a picture shows what went where."""
    counted, first = [], 0
    for like in map(np.asarray, with_arguments(program.stage, request_of((), {})).args):
        counted.append(np.arange(first, first + like.size).reshape(like.shape).astype(like.dtype))
        first += like.size
    return counted
