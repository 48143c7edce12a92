"""The worker's side of `ir.worker`: its main loop, and how a job talks to its caller."""

import ctypes
import fcntl
import os
import pickle
import resource
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import StringIO
from multiprocessing.connection import Connection
from typing import IO, Any

import cloudpickle

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.bindings import mlir_module

_caller: Connection
_tellers: list[int] = []
_libc = ctypes.CDLL(None)


def tell(message: Any) -> None:
    """Hands `message` to the job's `on_message`, and goes on. It outlives a later crash."""
    _send("tell", message)


def tell_meanwhile(make_message: Callable[[], Any]) -> None:
    """Has a fork of this process make the message and tell it, while the job goes on changing
    what it is made from. Messages keep their order."""
    _wait_for_teller()
    if child := os.fork():
        _tellers.append(child)
        return
    try:
        tell(make_message())
        os._exit(0)
    finally:
        os._exit(1)


def _wait_for_teller() -> None:
    if _tellers and os.waitpid(_tellers.pop(), 0)[1]:
        os.kill(os.getpid(), signal.SIGKILL)  # a message is lost or cut short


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


@contextmanager
def stderr_to(file: IO[bytes]) -> Iterator[None]:
    """Sends what native code writes to stderr to that file."""
    _flush()
    stderr = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        _flush()
        os.dup2(stderr, 2)
        os.close(stderr)


@contextmanager
def file_size_limit(most_bytes: int) -> Iterator[None]:
    """Native code cannot be told to stop writing, so the system ends the worker at that size."""
    before, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    soft = most_bytes if before == resource.RLIM_INFINITY else min(before, most_bytes)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(soft), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (before, hard))
        signal.signal(signal.SIGXFSZ, handler)


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    _libc.fflush(None)


def _send(kind: str, payload: Any) -> None:
    _wait_for_teller()
    _caller.send_bytes(cloudpickle.dumps((kind, payload)))


def _die_with_caller(lifeline: int) -> None:
    """The caller's death closes the pipe. A C handler acts even while MLIR holds the GIL."""
    _libc.signal(signal.SIGIO, _libc._exit)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _answer(request: bytes) -> None:
    _send("started", None)
    try:
        sys.path[:], folder, callers_limits, call = pickle.loads(request)
        vars(limits).update(callers_limits)
        with suppress(OSError):
            os.chdir(folder)
        function, args, kwargs = pickle.loads(call)
        _send("result", function(*args, **kwargs))
    except MemoryError:
        raise  # ends the worker, since native code may have been stopped halfway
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
            if sys.platform == "linux":
                _libc.malloc_trim(0)  # or a large job's freed memory stays, and slows every fork


if __name__ == "__main__":
    # Jobs import this module by name, so the connection must live in that copy of it.
    from workbench.ir.native import worker_main

    worker_main.serve(*map(int, sys.argv[1:]))
