"""Starts the user's own `*-opt` tool: directly, never through a shell, and within the limits."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.native.worker import WorkerDied, WorkerTimeout, check_memory, printed_too_much
from workbench.lowering import sandbox
from workbench.lowering.foreign.tool_output import crash_words

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class ToolReply:
    status: int
    output: str
    messages: str


class TooManyMessages(WorkerDied):
    """The tool was ended for all that it wrote to stderr."""


def find_tool(opt: object) -> str:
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


def call_tool(
    tool: str,
    flags: Sequence[str],
    text: str | bytes,
    timeout: float | None = None,
    *,
    logs_up_to: int | None = None,
    is_confined: bool = False,
) -> ToolReply:
    """Gives it the text or bytecode on stdin. If it dies, the error's `output` is what it had said.

    A tool that is asked for a log may write `logs_up_to` bytes of it, and has the whole `timeout`
    again whenever it does. With `is_confined`, it can write no file.
    """
    with (
        tempfile.TemporaryFile() as given,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as messages,
    ):
        given.write(text.encode(errors="replace") if isinstance(text, str) else text)
        given.seek(0)
        command = [tool, "--allow-unregistered-dialect", *flags]
        start = sandbox.start_confined if is_confined else subprocess.Popen
        try:
            process = start(
                command, stdin=given, stdout=output, stderr=messages, start_new_session=True
            )
        except OSError as error:
            raise WorkbenchError(f"{tool} cannot be started: {error.strerror}.") from None
        death = None
        try:
            _wait(process, timeout or limits.PASS_SECONDS, output, messages, logs_up_to)
        except WorkerDied as stopped:
            death = stopped
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        said = _start_of(messages, logs_up_to or limits.FILE_BYTES)
        if death:
            death.output = said
            raise death
        printed = _start_of(output, limits.FILE_BYTES)
    # A wrapper script adds 128 to the signal, or passes on Python's negative status.
    number = next((n for n in range(1, 32) if process.returncode in (-n, 128 + n, 256 - n)), None)
    if number and (process.returncode < 160 or crash_words(said)):
        words = crash_words(said) or said[-1000:]
        raise WorkerDied(f"crashed ({signal.strsignal(number)}): {words}".strip(": "), said)
    return ToolReply(process.returncode, printed, said)


def _start_of(file: IO[bytes], size: int) -> str:
    file.seek(0)
    return file.read(min(size, _size_of(file))).decode(errors="replace")


def _size_of(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _wait(
    process: subprocess.Popen[bytes],
    timeout: float,
    output: IO[bytes],
    messages: IO[bytes],
    logs_up_to: int | None,
) -> None:
    start, logged = time.monotonic(), 0
    while process.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
        if logs_up_to and logged < (logged := _size_of(messages)):
            start = time.monotonic()
            if logged > logs_up_to:
                raise TooManyMessages(f"logged over {logs_up_to / 2**20:.0f} MiB")
        if max(_size_of(output), _size_of(messages)) > limits.FILE_BYTES:
            raise printed_too_much()
        check_memory(process.pid)
        if process.returncode is None and time.monotonic() - start > timeout:
            raise WorkerTimeout(f"stopped after {timeout:g} s")
