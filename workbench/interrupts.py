"""Ctrl-C for work that runs in another thread than the main one."""

import ctypes
import threading
from collections.abc import Callable
from typing import TypeVar

_Result = TypeVar("_Result")


class Interruptible:
    """One call that another thread can end, by raising `KeyboardInterrupt` in it.

    As with Ctrl-C, the exception comes when the call next runs Python code.
    """

    def __init__(self) -> None:
        self.was_interrupted = False
        self._thread: int | None = None
        self._lock = threading.Lock()

    def run(self, work: Callable[[], _Result]) -> _Result:
        try:
            with self._lock:
                if self.was_interrupted:
                    raise KeyboardInterrupt
                self._thread = threading.get_ident()
            return work()
        finally:
            with self._lock:
                self._thread = None

    def interrupt(self) -> None:
        """Ends the call, also one that has yet to start. After the call it does nothing."""
        with self._lock:
            self.was_interrupted = True
            if self._thread is not None:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(self._thread), ctypes.py_object(KeyboardInterrupt)
                )
