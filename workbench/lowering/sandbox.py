"""Runs passes where the operating system lets them neither write a file nor start a program.

A pipeline or a transform script that came from a file can reach any pass, at any depth, so no list
of forbidden passes would hold. Linux's Landlock restricts one thread and whatever that starts.
"""

import ctypes
import os
import re
import resource
import struct
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from workbench.errors import WorkbenchError
from workbench.ir.bindings import ir, passmanager
from workbench.ir.diagnostics import Diagnostic

_Result = TypeVar("_Result")

# From <linux/landlock.h>. The system calls have these numbers on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _RULE_PATH_BENEATH = 1
_EXECUTE, _WRITE_FILE, _TRUNCATE = 1 << 0, 1 << 1, 1 << 14
_MAKE_OR_REMOVE = sum(1 << bit for bit in range(4, 13))
_PR_SET_NO_NEW_PRIVS = 38
_MACOS_PROFILE = (
    '(version 1) (allow default) (deny file-write*) (allow file-write-data (literal "/dev/null"))'
)
_MACOS_FOLDER = ' (allow file-write* (subpath (param "FOLDER")))'
_DENIED = re.compile(r"Permission denied|not permitted|Too many open files|(?i:temp\w* file)")
_libc = ctypes.CDLL(None, use_errno=True)


def run_passes(module: Any, pipeline: str, *, verifies: bool, is_confined: bool) -> None:
    """Runs MLIR's passes on a native module, in a worker. Files that are open stay usable."""
    manager = passmanager.PassManager.parse(f"builtin.module({pipeline})")
    manager.enable_verifier(verifies)

    def run_alone() -> None:
        with module.context, ir.Location.unknown():
            module.context.enable_multithreading(False)  # other threads are not restricted
            manager.run(module)

    if not is_confined:
        manager.run(module)
    elif _landlock_version():
        _call_in_restricted_thread(run_alone, also_denied=_EXECUTE)
    else:
        _call_without_new_files(run_alone)


def start_confined(
    command: list[str], writable: Path | None = None, **options: Any
) -> subprocess.Popen[bytes]:
    """Starts a program that can write only under `writable`. Takes what `subprocess.Popen` takes.

    A user's tool may be a script that starts the real one, so starting programs is not denied. But
    MLIR hands its input to a program in a temporary file, and so never gets that far.
    """
    if _landlock_version():
        return _call_in_restricted_thread(lambda: subprocess.Popen(command, **options), 0, writable)
    if sys.platform == "darwin":
        profile = ["-p", _MACOS_PROFILE]
        if writable:
            profile = ["-D", f"FOLDER={writable.resolve()}", "-p", _MACOS_PROFILE + _MACOS_FOLDER]
        return subprocess.Popen(["sandbox-exec", *profile, *command], **options)
    raise WorkbenchError(
        "A pipeline, script or notebook from someone else runs only where it can be kept from "
        "writing files, which needs Linux 5.13 or newer with Landlock enabled."
    )


def explain_denial(said: Sequence[Diagnostic]) -> list[Diagnostic]:
    """A note to add to what a confined pass said, if that tells of something it was denied."""
    note = (
        "a RUN line or a transform script may not write a file or start a program. "
        "If you trust this pass, name it in a pipeline of your own"
    )
    return [Diagnostic("note", note)] if any(_DENIED.search(each.message) for each in said) else []


@cache
def _landlock_version() -> int:
    """0 where there is none."""
    if sys.platform != "linux":
        return 0
    return max(0, int(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _ASK_VERSION)))


def _call_in_restricted_thread(
    function: Callable[[], _Result], also_denied: int = 0, writable: Path | None = None
) -> _Result:
    """A restriction cannot be lifted, so each call gets a thread of its own."""
    with ThreadPoolExecutor(1) as thread:
        thread.submit(_restrict_this_thread, also_denied, writable).result()
        return thread.submit(function).result()


def _restrict_this_thread(also_denied: int, writable: Path | None) -> None:
    denied = _WRITE_FILE | _MAKE_OR_REMOVE | _TRUNCATE * (_landlock_version() >= 3) | also_denied
    rules = _checked(
        _libc.syscall(_CREATE_RULESET, struct.pack("=Q", denied), ctypes.c_size_t(8), 0)
    )
    allowed = {os.devnull: _WRITE_FILE} | ({str(writable): denied} if writable else {})
    with ExitStack() as opened:
        opened.callback(os.close, rules)
        for path, rights in allowed.items():
            opened.callback(os.close, place := os.open(path, os.O_RDONLY))
            rule = struct.pack("=Qi", rights, place)
            _checked(_libc.syscall(_ADD_RULE, rules, _RULE_PATH_BENEATH, rule, 0))
        _checked(_libc.prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0))))
        _checked(_libc.syscall(_RESTRICT_SELF, rules, 0))


def _checked(result: int) -> int:
    if result < 0:
        reason = os.strerror(ctypes.get_errno())
        raise WorkbenchError(f"The pass cannot be kept from writing files: {reason}.")
    return result


def _call_without_new_files(function: Callable[[], _Result]) -> _Result:
    """Works on any Unix, but denies reading too: the process may open no file and have no child."""
    kinds = (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC)
    before = {kind: resource.getrlimit(kind) for kind in kinds}
    try:
        for kind, (_, hard) in before.items():
            resource.setrlimit(kind, (0, hard))
        return function()
    finally:
        for kind, limit in before.items():
            resource.setrlimit(kind, limit)
