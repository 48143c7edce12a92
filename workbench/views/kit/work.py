"""Runs a widget's work in the background, so that the kernel is free to hear its Stop button."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from functools import cache
from time import monotonic
from typing import Any, Generic, TypeVar

from workbench.interrupts import Interruptible
from workbench.views.kit.progress import REFRESH_SECONDS, Activity, progress_to, running_kernel

_Result = TypeVar("_Result")

_QUIET_SECONDS = 1.0
_long_tasks: set[Interruptible] = set()
"""Those of all widgets that show a Stop button."""


class WorkQueue(Generic[_Result]):
    """Runs tasks in the order given. One that takes long reports its progress to `show`."""

    def __init__(self, show: Callable[[str, str], None]) -> None:
        """`show` takes the name of a task, and a text that says how far it is."""
        self._show = show
        self._tasks: dict[str, Interruptible] = {}
        self._last_in_line: threading.Thread | None = None

    def submit(
        self,
        name: str,
        work: Callable[[], _Result],
        finish: Callable[[Future[_Result]], None],
        holds_up_others: bool = True,
    ) -> None:
        """`finish` gets the outcome, which for a stopped task is a `KeyboardInterrupt`."""
        _hear_kernel_interrupts()
        task = self._tasks[name] = Interruptible()
        before = self._last_in_line

        def supervise() -> None:
            if before:
                before.join()
            outcome = self._run(name, task, work)
            del self._tasks[name]
            finish(outcome)

        thread = _start_thread(supervise)
        if holds_up_others:
            self._last_in_line = thread

    def stop(self, name: str) -> None:
        if task := self._tasks.get(name):
            task.interrupt()

    def stop_all(self) -> None:
        for name in list(self._tasks):
            self.stop(name)

    def _run(self, name: str, task: Interruptible, work: Callable[[], _Result]) -> Future[_Result]:
        """The task has a thread to itself, so that an interrupt cannot hit a message half sent."""
        outcome: Future[_Result] = Future()
        activity = Activity("Working")

        def run() -> None:
            try:
                with progress_to(activity):
                    outcome.set_result(task.run(work))
            except BaseException as error:
                outcome.set_exception(error)

        _start_thread(run)
        while wait([outcome], REFRESH_SECONDS).not_done:
            if monotonic() - activity.started > _QUIET_SECONDS:
                _long_tasks.add(task)
                self._show(name, str(activity))
        _long_tasks.discard(task)
        return outcome


def _start_thread(work: Callable[[], None]) -> threading.Thread:
    # The context holds the message that the thread's output belongs to.
    thread = threading.Thread(target=copy_context().run, args=[work], daemon=True)
    thread.start()
    return thread


@cache
def _hear_kernel_interrupts() -> None:
    """Makes Jupyter's own stop button end long tasks. Between cells, a kernel ignores it."""

    def stop_long_tasks(*_: Any) -> None:
        for task in list(_long_tasks):
            task.interrupt()

    def listen_between_messages() -> None:
        if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
            signal.signal(signal.SIGINT, stop_long_tasks)

    if loop := getattr(running_kernel(), "io_loop", None):
        loop.add_callback(listen_between_messages)
