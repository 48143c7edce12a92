"""Runs lowered host code as machine code. All of this happens in a worker.

The code runs in a forked child, so that a wild store or a crash leaves the worker and its compiled
code intact. Buffers are shared mappings, each ending at a page that may not be touched.
"""

import ctypes
import mmap
import os
import resource
import signal
import threading
import time
import traceback
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from workbench.backends.buffers import Bytes, Passed, Placement, Word, decoded, word_count
from workbench.backends.launcher.archive import dtype_named
from workbench.errors import WorkbenchError
from workbench.ir.bindings import ir, mlir_module, new_context
from workbench.ir.native.worker_main import ask, tell
from workbench.runs.request import Unsupported

CALLBACK = "workbench_callback"
MAIN = "main"

_MOST_OPTIMIZED_LINES = 15_000
_TIMED_OUT = 124
_SPARE_STACK = 2**26
_libc = ctypes.CDLL(None)
_serve: Callable[[int, int], None]
_callback = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p)(lambda *given: _serve(*given))


@dataclass(frozen=True)
class Task:
    text: str
    sites: list[dict[str, Any]]
    stack_bytes: int
    inputs: list[Word]
    buffers: dict[str, Bytes]
    timeout: float
    memory_bytes: int


@dataclass(frozen=True)
class Ending:
    buffers: dict[str, Bytes]
    compile_seconds: float
    timed_out: bool
    crash: str | None


def optimization_level(text: str) -> int:
    """LLVM's optimizer takes minutes over one very long function, far more than it would save."""
    return 2 if text.count("\n") < _MOST_OPTIMIZED_LINES else 0


@contextmanager
def compiling() -> Iterator[None]:
    try:
        yield
    except (ir.MLIRError, RuntimeError, WorkbenchError) as error:
        raise Unsupported(f"LLVM refuses the code that was made of this stage: {error}") from None


@lru_cache(maxsize=32)
def _compiled(text: str) -> tuple[Any, int]:
    with compiling(), new_context():
        module, level = ir.Module.parse(text), optimization_level(text)
        engine = mlir_module("execution_engine").ExecutionEngine(module, opt_level=level)
    engine.raw_register_runtime(CALLBACK, ctypes.cast(_callback, ctypes.c_void_p))
    return engine, engine.raw_lookup(MAIN)


def run(task: Task) -> Ending:
    """Sends the caller `(site, values)` as the code calls out, and at last `(None, seconds)`."""
    start = time.perf_counter()
    _, function = _compiled(task.text)
    compile_seconds = time.perf_counter() - start
    buffers = {name: _guarded(data) for name, data in task.buffers.items()}
    with warnings.catch_warnings(action="ignore"):  # about NumPy's idle threads
        child = os.fork()
    if not child:
        _Child(task, buffers).run(function)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    crash = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return Ending(buffers, compile_seconds, status == _TIMED_OUT, crash if status else None)


def _guarded(data: Bytes) -> Bytes:
    page = mmap.PAGESIZE
    size = -(-data.nbytes // page) * page
    whole = np.frombuffer(mmap.mmap(-1, size + 2 * page), np.uint8)
    for guard in 0, page + size:
        _libc.mprotect(ctypes.c_void_p(whole.ctypes.data + guard), ctypes.c_size_t(page), 0)
    copy = whole[page + size - data.nbytes : page + size]
    copy[:] = data
    return copy


def _memory(address: int, size: int) -> Bytes:
    return np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), np.uint8)


def _elements(pointer: int, placement: Placement) -> NDArray[Any]:
    (low, high), size = placement.extent, dtype_named(placement.dtype).itemsize
    data = _memory(pointer + low * size, (high - low) * size)
    return replace(placement, offset=placement.offset - low).within(data)


class _Child:
    def __init__(self, task: Task, buffers: dict[str, Bytes]) -> None:
        self._task = task
        self._talking = threading.Lock()
        self._owned = {data.ctypes.data: data for data in buffers.values()}
        """What a GPU launch can be given, by address."""
        self._names = {data.ctypes.data: name for name, data in buffers.items()}
        """Of those that one was given. A recording and its replay must agree on these."""
        self._numbers = count()
        self._launched: dict[str, Bytes] = {}
        starts = {None: 0} | {name: data.ctypes.data for name, data in buffers.items()}
        self._inputs = np.array([starts[name] + value for name, value in task.inputs], np.int64)

    def run(self, function: int) -> NoReturn:
        global _serve
        _serve = self._serve
        status = 1
        try:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_DATA, (self._task.memory_bytes,) * 2)
            argument = ctypes.c_void_p(self._inputs.ctypes.data)
            packed = ctypes.pointer(ctypes.pointer(argument))
            threading.stack_size((self._task.stack_bytes // _SPARE_STACK + 2) * _SPARE_STACK)
            thread = threading.Thread(
                target=ctypes.CFUNCTYPE(None, ctypes.c_void_p)(function), args=[packed]
            )
            start = time.perf_counter()
            thread.start()
            thread.join(min(self._task.timeout, threading.TIMEOUT_MAX))
            self._talking.acquire()  # never end in the middle of a message
            status = _TIMED_OUT if thread.is_alive() else 0
            tell((None, time.perf_counter() - start))
        finally:
            os._exit(status)

    def _serve(self, number: int, slots: int) -> None:
        try:
            with self._talking:
                self._call_out(number, self._task.sites[number], slots)
        except BaseException:  # ctypes would print it and let the code run on
            traceback.print_exc()
            os._exit(1)

    def _call_out(self, number: int, site: dict[str, Any], slots: int) -> None:
        def words(length: int) -> NDArray[np.int64]:
            return _memory(slots, 8 * length).view(np.int64)

        def given() -> list[Any]:
            return list(decoded(site["values"], words(word_count(site["values"])), _elements))

        match site["do"]:
            case "allocate":
                words(1)[0] = self._own(np.zeros(words(1)[0], np.uint8))
            case "free":
                for known in self._owned, self._names:
                    known.pop(int(words(1)[0]), None)
            case "launch":
                self._launch(number, site, words(2 + len(site["sizes"])).tolist())
            case "launched":
                tell((number, self._launched))
            case "fault":
                tell((number, []))
                os._exit(0)
            case "print" | "return" | "flush":
                tell((number, given()))
            case "call":
                values = given()
                changes, results = ask((number, values))
                for position, array in changes.items():
                    values[position].array[...] = array
                answer = [word for result in results for word in self._encoded(result)]
                words(len(answer))[:] = answer

    def _own(self, data: Bytes) -> int:
        self._owned[data.ctypes.data] = data
        return data.ctypes.data

    def _encoded(self, value: Any) -> list[int]:
        if not isinstance(value, Passed):
            return [int.from_bytes(value.tobytes(), "little", signed=True)]
        pointer = self._own(np.frombuffer(bytearray(value.array.tobytes()), np.uint8))
        return [pointer, 0, *value.array.shape, *value.strides]

    def _launch(self, number: int, site: dict[str, Any], words: list[int]) -> None:
        """Any 64-bit value that points into a buffer is taken for an address."""
        blocks, threads, *given = words
        starts, self._launched = sorted(self._owned), {}
        parameters: list[Word] = []
        for word, size in zip(given, site["sizes"], strict=True):
            start = starts[bisect_right(starts, word) - 1] if starts else None
            if size == 8 and start is not None and 0 <= word - start <= self._owned[start].nbytes:
                name = self._names.setdefault(start, f"allocation {next(self._numbers)}")
                self._launched[name] = self._owned[start]
                parameters.append((name, word - start))
            else:
                parameters.append((None, word if size == 8 else word % 256**size))
        launch = site | {"blocks": blocks, "threads": threads, "parameters": parameters}
        changed = ask((number, (launch, self._launched)))
        if changed is None:
            os._exit(0)
        for name, data in changed.items():
            self._launched[name][:] = data
