"""Runs functions in a warm worker process, so that native code never runs in the caller's.

An abort, a hang or an interrupt ends the worker and nothing else. Workers keep nothing but a
cache: each call takes an idle one or starts one, so threads never wait for each other.
"""

import atexit
import fcntl
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import cloudpickle
import psutil

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.bindings import BUILD_VARIABLE, Build

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_IDLE_WORKERS = 2
_IDLE_BYTES = 2**30
"""A worker that holds more after a job is replaced. The bindings never free an `AsmState`."""
_POLL_SECONDS = 0.1
_OUTPUT_TAIL_BYTES = 2**16
_OUT_OF_MEMORY = re.compile(r"LLVM ERROR: out of memory|std::bad_alloc|^\S*MemoryError\b", re.M)


class WorkerDied(WorkbenchError):
    """The worker ended during a call. `output` is the end of what it wrote to stdout and stderr."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


class WorkerTimeout(WorkerDied):
    """The worker was ended because the call took too long."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def printed_too_much() -> WorkerDied:
    return WorkerDied(f"was stopped for printing over {limits.file_limit()}")


def check_memory(process_id: int) -> None:
    allowed = limits.WORKER_MEMORY_SHARE * psutil.virtual_memory().total
    if _resident_bytes(process_id) > allowed:
        raise WorkerDied(
            f"was stopped for using over {allowed / 2**30:.1f} GiB of memory, which is the limit "
            "(workbench.limits.WORKER_MEMORY_SHARE)"
        )


def _resident_bytes(process_id: int) -> int:
    try:
        return psutil.Process(process_id).memory_info().rss
    except psutil.Error:  # it has just ended
        return 0


class _NeverStarted(Exception):
    """The worker was gone before it took the call, so another may take it."""


class _Worker:
    def __init__(self, build: Build) -> None:
        self.connection, far_end = Pipe()
        lifeline, self._lifeline = os.pipe()
        self._output = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - closed by end()
        # Or else, once the file is emptied for the next job, its output would follow a gap.
        fcntl.fcntl(self._output, fcntl.F_SETFL, os.O_APPEND)
        descriptors = (far_end.fileno(), lifeline)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "workbench.ir.native.worker_main", *map(str, descriptors)],
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            pass_fds=descriptors,
            start_new_session=True,
            env=os.environ | {BUILD_VARIABLE: build, "PYTHONPATH": _import_path()},
        )
        far_end.close()
        os.close(lifeline)

    def end(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.disown()

    def disown(self) -> None:
        self.connection.close()
        self._output.close()
        os.close(self._lifeline)

    def exchange(
        self, request: bytes, timeout: float | None, on_message: Callable[[Any], Any] | None
    ) -> tuple[str, Any]:
        self._output.truncate(0)
        try:
            self.connection.send_bytes(request)
            self._receive(None)
        except (OSError, EOFError):
            raise _NeverStarted(self._output_tail()) from None
        while True:
            try:
                kind, payload = self._receive(timeout)
            except (OSError, EOFError):
                raise self._death() from None
            if kind not in ("tell", "ask"):
                return kind, payload
            answer = on_message(payload) if on_message else None
            if kind == "ask":
                with suppress(OSError):  # the next receive reports the death
                    self.connection.send(answer)

    def _receive(self, timeout: float | None) -> Any:
        start = time.monotonic()
        while not self.connection.poll(_POLL_SECONDS):
            if timeout is not None and time.monotonic() - start > timeout:
                raise WorkerTimeout(f"stopped after {timeout:g} s", self._output_tail())
            if os.fstat(self._output.fileno()).st_size > limits.FILE_BYTES:
                raise printed_too_much()
            check_memory(self.process.pid)
        return pickle.loads(self.connection.recv_bytes())

    def _output_tail(self) -> str:
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - _OUTPUT_TAIL_BYTES))
        return self._output.read().decode(errors="replace")

    def _death(self) -> WorkerDied:
        status, output = self.process.wait(), self._output_tail()
        if status == -signal.SIGXFSZ:
            return printed_too_much()
        if _OUT_OF_MEMORY.search(output):
            return WorkerDied("ran out of memory", output)
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        last_words = "\n".join(output.strip().splitlines()[-6:])[-2000:]
        return WorkerDied(f"crashed ({how})" + (f": {last_words}" if last_words else ""), output)


Pool = list[_Worker]
_idle: defaultdict[Build, Pool] = defaultdict(list)


def _import_path() -> str:
    return os.pathsep.join(entry for entry in sys.path if entry and entry != str(os.curdir))


def _current_folder() -> str:
    try:
        return str(Path.cwd())
    except FileNotFoundError:  # it has been deleted
        return ""


def warm_up(build: Build = "upstream") -> None:
    """Starts a worker without waiting for it, unless one is ready."""
    if not _idle[build]:
        _idle[build].append(_Worker(build))


@contextmanager
def private_pool() -> Iterator[Pool]:
    """Workers that the jobs given this `pool` share with no other, and that end with the block."""
    pool: Pool = []
    try:
        yield pool
    finally:
        while pool:
            pool.pop().end()
            warm_up()


def idle_process_ids() -> list[int]:
    return [worker.process.pid for workers in _idle.values() for worker in workers]


@atexit.register
def end_workers() -> None:
    for workers in _idle.values():
        while workers:
            workers.pop().end()


def _forget_workers() -> None:
    for workers in _idle.values():
        while workers:
            workers.pop().disown()


os.register_at_fork(after_in_child=_forget_workers)


class Job(Generic[_Parameters, _Result]):
    """`Job(function, timeout=5)(*arguments)` calls the function in a worker and gives its result.

    It runs under the caller's import path, folder and `limits`.
    `timeout` bounds the silence between messages. `on_message` gets what the function passes to
    `worker_main.tell` or `worker_main.ask`. `discard` ends the worker afterwards, for jobs that
    may have corrupted it. With a `pool` from `private_pool`, the worker goes there afterwards.
    """

    def __init__(
        self,
        function: Callable[_Parameters, _Result],
        *,
        build: Build = "upstream",
        timeout: float | None = None,
        on_message: Callable[[Any], Any] | None = None,
        discard: bool = False,
        pool: Pool | None = None,
    ) -> None:
        self._function = function
        self._build = build
        self._timeout = timeout
        self._on_message = on_message
        self._discard = discard
        self._pool = pool

    def __call__(self, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        call = cloudpickle.dumps((self._function, args, kwargs))
        request = pickle.dumps((sys.path, _current_folder(), limits.current(), call))
        for _ in range(_IDLE_WORKERS + 2):
            try:
                kind, payload = self._exchange(request)
            except _NeverStarted as error:
                output = str(error)
                continue
            if kind == "error":
                raise payload
            result: _Result = payload
            return result
        raise WorkerDied(f"The MLIR worker does not start. Run `workbench doctor`.\n{output}")

    def _exchange(self, request: bytes) -> tuple[str, Any]:
        idle = _idle[self._build]
        try:
            worker = (self._pool or idle).pop()
        except IndexError:
            worker = _Worker(self._build)
        try:
            reply = worker.exchange(request, self._timeout, self._on_message)
        except BaseException:
            worker.end()
            raise
        is_bloated = _resident_bytes(worker.process.pid) > _IDLE_BYTES
        if self._pool is not None:
            self._pool.append(worker)
        elif self._discard or is_bloated or len(idle) >= _IDLE_WORKERS:
            worker.end()
            warm_up(self._build)
        else:
            idle.append(worker)
        return reply
