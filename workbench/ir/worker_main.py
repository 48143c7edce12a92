"""The worker's side of `ir.worker`: its main loop, and how a job talks to its caller."""

import ctypes
import fcntl
import os
import pickle
import resource
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import StringIO
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle

from workbench.errors import WorkbenchError
from workbench.ir.bindings import mlir_module

_caller: Connection
_libc = ctypes.CDLL(None)


def tell(message: Any) -> None:
    """Hands `message` to the job's `on_message`, and goes on. It outlives a later crash."""
    _send("tell", message)


def ask(message: Any) -> Any:
    """Hands `message` to the job's `on_message`, and waits for what that returns."""
    _send("ask", message)
    return _caller.recv()


@contextmanager
def captured_output() -> Iterator[StringIO]:
    """Collects what Python and native code write to stdout and stderr; read it after the block."""
    collected = StringIO()
    _flush()
    start = os.fstat(1).st_size
    try:
        yield collected
    finally:
        _flush()
        collected.write(os.pread(1, os.fstat(1).st_size - start, start).decode(errors="replace"))


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    _libc.fflush(None)


def _send(kind: str, payload: Any) -> None:
    _caller.send_bytes(cloudpickle.dumps((kind, payload)))


def _die_with_caller(lifeline: int) -> None:
    """The caller's death closes the pipe. A C handler acts even while MLIR holds the GIL."""
    _libc.signal(signal.SIGIO, _libc._exit)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _answer(request: bytes) -> None:
    _send("started", None)
    try:
        sys.path[:], call = pickle.loads(request)
        function, args, kwargs = pickle.loads(call)
        _send("result", function(*args, **kwargs))
    except Exception as error:
        details = traceback.format_exc()
        if not isinstance(error, WorkbenchError):
            error.add_note(f"In the worker:\n{details}")
        try:
            pickle.loads(cloudpickle.dumps(error))
        except Exception:
            error = RuntimeError(details)
        _send("error", error)


def serve(connection: int, lifeline: int) -> None:
    global _caller
    _caller = Connection(connection)
    os.set_inheritable(connection, False)
    _die_with_caller(lifeline)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.setrecursionlimit(10_000)
    mlir_module("ir")
    with suppress(EOFError):
        while True:
            _answer(_caller.recv_bytes())


if __name__ == "__main__":
    # Jobs import this module by name, so the connection must live in that copy of it.
    from workbench.ir import worker_main

    worker_main.serve(*map(int, sys.argv[1:]))
