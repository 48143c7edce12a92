"""Records a named pipeline of the user's tool from the dumps of one run.

Its passes cannot be run one by one, since they may hold state that no pipeline text spells.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from workbench import limits
from workbench.ir.diagnostics import Diagnostic
from workbench.ir.ir_text import MODULE, Head
from workbench.ir.native.worker import WorkerDied
from workbench.ir.snapshot import Snapshot
from workbench.lowering.apply import Outcome
from workbench.lowering.foreign.dumps import Dump, dumps_in
from workbench.lowering.foreign.history import DumpedState, history_of
from workbench.lowering.foreign.process import ToolReply, TooManyMessages, call_tool
from workbench.lowering.foreign.tool import (
    call_step,
    dumped_pipeline,
    run_in_tool,
    said_in,
    text_for,
    tool_snapshot,
)
from workbench.lowering.nesting import probe_pipeline
from workbench.lowering.pipeline import without_options
from workbench.lowering.step import Step

_DUMP_FLAGS = (
    "--mlir-print-ir-after-all",
    "--mlir-print-ir-module-scope",
    "--mlir-disable-threading",
)


@dataclass(frozen=True)
class RecordedPipeline:
    """The passes that ran. The last has no outcome if the tool died in it."""

    steps: Sequence[Step]
    outcomes: Sequence[Outcome]
    death: WorkerDied | None = None

    def __iter__(self) -> Iterator[Outcome]:
        yield from self.outcomes
        if self.death:
            raise self.death


def record_in_tool(given: Snapshot, step: Step, timeout: float) -> RecordedPipeline:
    """Runs a pass, or a named pipeline, which then has a step for each pass that it ran."""
    assert step.opt
    if step.parts is None:
        return RecordedPipeline([step], [run_in_tool(given, step, timeout)])
    text, start, death = text_for(step.opt, given), time.perf_counter(), None
    try:
        reply = call_step(step, text, _DUMP_FLAGS, timeout, logs_up_to=limits.FILE_BYTES)
    except TooManyMessages:
        whole = run_in_tool(given, step, timeout)
        note = Diagnostic("note", f"its dumps are over {limits.file_limit()}, so it is one step")
        return RecordedPipeline([step], [replace(whole, diagnostics=(*whole.diagnostics, note))])
    except WorkerDied as stopped:
        reply, death = ToolReply(1, "", stopped.output), stopped
    seconds = time.perf_counter() - start
    leading, dumps = dumps_in(reply.messages)
    usable = list(takewhile(lambda dump: dump.text and not dump.failed, dumps))
    at_start = Dump(False, step.name, False, 0, text, Head(MODULE, None), True, trailing=leading)
    before, *states = history_of([at_start, *usable], "", reply.output if usable else None)
    steps, outcomes = [], []
    for state in states:
        given = given if state.text == before.text else tool_snapshot(step.opt, state.text)
        steps.append(_part(step, state))
        outcomes.append(Outcome(given, state.diagnostics, seconds / len(states)))
        before = state
    if reply.status:
        culprit = next((dump for dump in dumps[len(usable) :] if dump.failed), None)
        steps.append(_step_of(step, culprit) if culprit else step)
        chatter = replace(reply, messages=usable[-1].trailing if usable else leading)
        outcomes += [] if death else [Outcome(None, said_in(chatter, step, text), 0.0)]
    elif not states:
        return RecordedPipeline([step], [run_in_tool(given, step, timeout)])
    return RecordedPipeline(_without_defaults(step.opt, steps), outcomes, death)


def _without_defaults(tool: str, steps: list[Step]) -> list[Step]:
    """A dump's header spells every option. The tool tells what a bare pass would have."""
    bare = {each.name: replace(each, options="") for each in steps if each.options and each.part_of}
    defaults = _default_options(tool, bare) if bare else {}
    return [
        without_options(each, defaults.get(each.name, "")) if each.part_of else each
        for each in steps
    ]


def _default_options(tool: str, passes: dict[str, Step]) -> dict[str, str]:
    pipeline = ",".join(map(probe_pipeline, passes.values()))
    flags = [f"--pass-pipeline={MODULE}({pipeline})", "--dump-pass-pipeline"]
    try:
        is_confined = any(each.is_confined for each in passes.values())
        messages = call_tool(tool, flags, "", is_confined=is_confined).messages
    except WorkerDied:
        return {}
    # A pipeline may hold a pass that cannot be asked for by name.
    known = {
        name: each for name, each in passes.items() if f"'{name}' does not refer" not in messages
    }
    if len(known) < len(passes):
        return _default_options(tool, known)
    return {each.name: each.options for each in dumped_pipeline(messages) or ()}


def _part(pipeline: Step, state: DumpedState) -> Step:
    assert state.step
    dump = state.dumps[0]
    return (
        replace(_step_of(pipeline, dump), anchors=state.step.anchors) if dump.is_after else pipeline
    )


def _step_of(pipeline: Step, dump: Dump) -> Step:
    """MLIR 22 leaves a pass's options out of its dumps, but the pipeline's text has them."""
    spelled = {part.options for part in pipeline.parts or () if part.name == dump.name}
    options = dump.options or (spelled.pop() if len(spelled) == 1 else "")
    anchors = () if dump.head.op == MODULE else (dump.head.op,)
    return replace(
        pipeline, name=dump.name, options=options, anchors=anchors, parts=None, part_of=pipeline
    )
