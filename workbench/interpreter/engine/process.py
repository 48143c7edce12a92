"""Settings of the whole process that a run changes, while other threads may be running too."""

import io
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout
from contextvars import ContextVar
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from workbench.contexts import holding

_PYTHON_FRAMES = 8000
_limiting_blas = threading.Lock()
_printed: ContextVar[io.StringIO | None] = ContextVar("printed", default=None)


class _Shared:
    """Holds a setting from when the first thread enters until the last one leaves."""

    def __init__(self, setting: Callable[[], AbstractContextManager[Any]]) -> None:
        self._setting, self._held = setting, ExitStack()
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._held.enter_context(self._setting())
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._held.close()


@_Shared
@contextmanager
def raise_recursion_limit() -> Iterator[None]:
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, _PYTHON_FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limits BLAS to one thread. Only the thread that set the limit lifts it."""
    with ExitStack() as held:
        if _limiting_blas.acquire(blocking=False):
            held.callback(_limiting_blas.release)
            held.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        yield


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


class _OutputOfThisThread:
    def __init__(self) -> None:
        self._usual = sys.stdout

    def __getattr__(self, name: str) -> Any:
        return getattr(_printed.get() or self._usual, name)


_output_by_thread = _Shared(lambda: redirect_stdout(_OutputOfThisThread()))


@contextmanager
def capture_output(printed: io.StringIO) -> Iterator[None]:
    """Redirects what this thread prints. Other threads print where they did."""
    with holding(_printed, printed), _output_by_thread:
        yield
