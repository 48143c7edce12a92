"""Runs passes in the user's own `*-opt` tool. It is started directly, never through a shell."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.diagnostics import Diagnostic, line_at
from workbench.ir.native.worker import WorkerDied, WorkerTimeout, check_memory, printed_too_much
from workbench.ir.parsing import build_for
from workbench.ir.snapshot import Snapshot
from workbench.lowering.apply import Outcome
from workbench.lowering.foreign.tool_output import crash_words, diagnostics_in
from workbench.lowering.pipeline import parse_pipeline
from workbench.lowering.stage import Stage
from workbench.lowering.step import Step
from workbench.lowering.transform.run import after_preloading

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class _Reply:
    status: int
    output: str
    messages: str


def find_tool(opt: Any) -> str:
    """The absolute path of a tool given by its path, or by a name on the PATH."""
    if not isinstance(opt, str | os.PathLike):
        raise WorkbenchError(f"opt= takes the path of a tool, not a {type(opt).__name__}.")
    found = shutil.which(os.path.expanduser(opt))  # noqa: PTH111 - Path would drop a leading ./
    if not found:
        raise WorkbenchError(
            f"{opt} is not a program that can be run. Give the path of your *-opt tool alone, "
            "with no arguments."
        )
    return str(Path(found).absolute())


def loaded_by(opt: Any, text: str, name: str, source: str) -> Stage:
    """The input as that tool prints it, for IR that only it can parse."""
    tool = find_tool(opt)
    try:
        reply = _run(tool, [], text, limits.PASS_SECONDS)
    except WorkerDied as death:
        raise WorkbenchError(f"{name}: {Path(tool).name} {death.message}") from None
    if reply.status:
        line = next((each.line for each in diagnostics_in(reply.messages, "<stdin>")), None)
        said = reply.messages.replace("<stdin>", name).strip()[:2000]
        raise WorkbenchError(said or f"{name}: {Path(tool).name} refuses it, with no reason.", line)
    return Stage(text_snapshot(reply.output), name, source, opt=tool)


def text_snapshot(text: str) -> Snapshot:
    return Snapshot(f"{text.strip()}\n".encode(), build_for(text))


def resolve_in(tool: str, step: Step) -> list[Step]:
    """Asks the tool whether it has the pass, where it nests, and what it unfolds to."""
    flags = [f"--pass-pipeline=builtin.module({step.nested})", "--dump-pass-pipeline"]
    try:
        messages = _run(tool, flags, "", limits.PASS_SECONDS).messages
    except WorkerDied as death:  # running the pass will show the same, as its failure
        messages = death.output
    needed = re.search(r"restricted to '([\w.]+)'", messages)
    if needed and needed[1] not in (*step.anchors, "builtin.module"):
        return resolve_in(tool, replace(step, anchors=(*step.anchors, needed[1])))
    if "does not refer to a registered pass" in messages:
        raise WorkbenchError(f"{Path(tool).name} has no pass named {step.name}.")
    if needed or "failed to add" in messages:
        raise WorkbenchError(f"{step.nested} cannot be used: {messages.strip()[:1000]}")
    dumped = re.search(r"(?ms)^builtin\.module\((?:\n.*?^\)|[^\n]*)$", messages)
    unfolded = parse_pipeline(dumped[0]) if dumped else []
    return [
        replace(each, opt=tool, builds=()) for each in (unfolded if len(unfolded) > 1 else [step])
    ]


def run_in_tool(given: Snapshot, step: Step, timeout: float) -> Outcome:
    assert step.opt
    start = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"script-{index}.mlir") for index in range(len(step.scripts))]
        for path, script in zip(paths, step.scripts, strict=True):
            path.write_text(script.text, encoding="utf-8")
        flag = f"--pass-pipeline=builtin.module({after_preloading(paths, step)})"
        reply = _run(step.opt, [flag], given.text, timeout)
    # The tool's line numbers are those of the stage before, not of the user's file.
    said = [
        Diagnostic(each.severity, each.message + _quoted_line(given.text, each.line))
        for each in diagnostics_in(reply.messages, "<stdin>")
    ]
    if not said and reply.messages.strip():
        said = [Diagnostic("error" if reply.status else "output", reply.messages.strip()[-4000:])]
    if not reply.status and not reply.output.strip():
        return Outcome(None, (*said, Diagnostic("error", f"{step.opt} printed no IR")), 0.0)
    result = None if reply.status else text_snapshot(reply.output)
    return Outcome(result, tuple(said), time.perf_counter() - start)


def _quoted_line(text: str, line: int | None) -> str:
    source = line_at(text, line).strip()[:200]
    return f"\nat line {line} of the stage before: {source}" if source else ""


def _run(tool: str, flags: list[str], text: str, timeout: float) -> _Reply:
    with (
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as messages,
    ):
        given.write(text.encode(errors="replace"))
        given.seek(0)
        command = [tool, "--allow-unregistered-dialect", *flags]
        try:
            process = subprocess.Popen(
                command, stdin=given, stdout=output, stderr=messages, start_new_session=True
            )
        except OSError as error:
            raise WorkbenchError(f"{tool} cannot be started: {error.strerror}.") from None
        try:
            _wait(process, timeout, [output.fileno(), messages.fileno()])
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        messages.seek(0)
        printed, said = (file.read().decode(errors="replace") for file in (output, messages))
    if process.returncode < 0 or 128 < process.returncode < 160:  # a wrapper script adds 128
        how = signal.strsignal(abs(process.returncode) % 128)
        raise WorkerDied(f"crashed ({how}): {crash_words(said) or said[-1000:]}".strip(": "), said)
    return _Reply(process.returncode, printed, said)


def _wait(process: subprocess.Popen[bytes], timeout: float, outputs: list[int]) -> None:
    deadline = time.monotonic() + timeout
    while process.poll() is None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
        if any(os.fstat(output).st_size > limits.FILE_BYTES for output in outputs):
            raise printed_too_much()
        check_memory(process.pid)
        if process.returncode is None and time.monotonic() > deadline:
            raise WorkerTimeout(f"stopped after {timeout:g} s")
