"""Runs passes in the user's own `*-opt` tool, and has it translate its own syntax."""

import re
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.ir.diagnostics import Diagnostic, line_at
from workbench.ir.native.modules import printed
from workbench.ir.native.worker import WorkerDied
from workbench.ir.parsing import text_snapshot
from workbench.ir.snapshot import Snapshot
from workbench.lowering import sandbox
from workbench.lowering.apply import Outcome
from workbench.lowering.foreign.process import ToolReply, call_tool, find_tool
from workbench.lowering.foreign.tool_output import diagnostics_in
from workbench.lowering.nesting import nesting_asked_for, probe_module, probe_pipeline
from workbench.lowering.pipeline import parse_pipeline
from workbench.lowering.stage import Stage
from workbench.lowering.step import Step
from workbench.lowering.transform.run import after_preloading

STDIN = "<stdin>"
GENERIC_FLAGS = ("--mlir-print-op-generic", "--mlir-print-debuginfo")


@dataclass(frozen=True)
class GenericPrinter:
    """Has a tool print a text in generic form, with each op's place in that text."""

    tool: str

    def __call__(self, text: str) -> str:
        return _printed_by(self.tool, text, "this stage", GENERIC_FLAGS)


def loaded_by(opt: object, text: str, name: str, source: str) -> Stage:
    """The input as that tool prints it, for IR that only it can parse."""
    tool = find_tool(opt)
    return Stage(tool_snapshot(tool, _printed_by(tool, text, name)), name, source, opt=tool)


def text_of_bytecode(opt: object, data: bytes, name: str) -> str:
    return _printed_by(find_tool(opt), data, name)


def tool_snapshot(tool: str, text: str) -> Snapshot:
    return text_snapshot(text, GenericPrinter(tool))


def _printed_by(tool: str, text: str | bytes, name: str, flags: Sequence[str] = ()) -> str:
    try:
        reply = call_tool(tool, flags, text)
    except WorkerDied as death:
        raise WorkbenchError(f"{name}: {Path(tool).name} {death.message}") from None
    if reply.status:
        line = next((each.line for each in diagnostics_in(reply.messages, STDIN)), None)
        said = reply.messages.replace(STDIN, name).strip()[:2000]
        raise WorkbenchError(said or f"{name}: {Path(tool).name} refuses it, with no reason.", line)
    return reply.output


def text_for(tool: str, given: Snapshot) -> str:
    """The IR as the tool prints it. Of another release's two forms, it may read only one."""
    if given.to_generic == GenericPrinter(tool):
        return given.text
    with suppress(WorkbenchError):
        return _printed_by(tool, given.text, "")
    with suppress(WorkbenchError):
        return _printed_by(tool, given.apply(partial(printed, print_generic_op_form=True)), "")
    return given.text  # running the pass will say what is wrong with it


def resolve_in(tool: str, step: Step) -> Step:
    """Asks the tool whether it has the pass, where it nests, and whether it is a pipeline."""
    flags = [f"--pass-pipeline=builtin.module({probe_pipeline(step)})", "--dump-pass-pipeline"]
    try:
        messages = call_tool(tool, flags, probe_module(step), is_confined=step.is_confined).messages
    except WorkerDied as death:  # running the pass will show the same, as its failure
        messages = death.output
    if nested := nesting_asked_for(step, messages):
        return resolve_in(tool, nested)
    if "does not refer to a registered pass" in messages:
        raise WorkbenchError(f"{Path(tool).name} has no pass named {step.name}.")
    if "restricted to" in messages or "failed to add" in messages:
        raise WorkbenchError(f"{step.nested} cannot be used: {messages.strip()[:1000]}")
    step = replace(step, opt=tool, builds=())
    parts = dumped_pipeline(messages)
    is_pass = parts is None or [part.name for part in parts] == [step.name]
    return step if is_pass else replace(step, parts=parts)


def dumped_pipeline(messages: str) -> tuple[Step, ...] | None:
    """What `--dump-pass-pipeline` printed, if anything."""
    dumped = re.search(r"(?ms)^builtin\.module\((?:\n.*?^\)|[^\n]*)$", messages)
    try:
        return tuple(parse_pipeline(dumped[0])) if dumped else None
    except WorkbenchError:  # some options print in a form that cannot be read back
        return ()


def call_step(
    step: Step,
    text: str,
    flags: Sequence[str] = (),
    timeout: float | None = None,
    logs_up_to: int | None = None,
) -> ToolReply:
    """Runs the step on that text in its tool. The other arguments are those of `call_tool`."""
    assert step.opt
    # Some compilers run the scripts that they find in their input.
    is_confined = step.is_confined or "transform.named_sequence" in text
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"script-{index}.mlir") for index in range(len(step.scripts))]
        for path, script in zip(paths, step.scripts, strict=True):
            path.write_text(script.text, encoding="utf-8")
        flags = [f"--pass-pipeline=builtin.module({after_preloading(paths, step)})", *flags]
        return call_tool(
            step.opt, flags, text, timeout, logs_up_to=logs_up_to, is_confined=is_confined
        )


def run_in_tool(given: Snapshot, step: Step, timeout: float) -> Outcome:
    assert step.opt
    text, start = text_for(step.opt, given), time.perf_counter()
    reply = call_step(step, text, timeout=timeout)
    seconds = time.perf_counter() - start
    said = said_in(reply, step, text)
    if reply.status:
        return Outcome(None, said, seconds)
    if not reply.output.strip():
        return Outcome(None, (*said, Diagnostic("error", f"{step.opt} printed no IR")), seconds)
    is_same = reply.output.strip() == text.strip()
    return Outcome(given if is_same else tool_snapshot(step.opt, reply.output), said, seconds)


def said_in(reply: ToolReply, step: Step, text: str) -> tuple[Diagnostic, ...]:
    """The tool's line numbers are those of the text that it was given, not of the user's file."""
    said = [
        Diagnostic(each.severity, each.message + _quoted_line(text, each.line))
        for each in diagnostics_in(reply.messages, STDIN)
    ]
    if not said and reply.messages.strip():
        said = [Diagnostic("error" if reply.status else "output", reply.messages.strip()[-4000:])]
    return (*said, *(sandbox.explain_denial(said) if step.is_confined else ()))


def _quoted_line(text: str, line: int | None) -> str:
    source = line_at(text, line).strip()[:200]
    return f"\nat line {line} of the stage before: {source}" if source else ""
