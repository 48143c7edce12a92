"""Tells how far a long run is: under its cell, or in the widget that asked for it."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from time import monotonic

from workbench.contexts import holding

Show = Callable[[str, float | None], None]
"""Takes a text, and the share that is done where that is known."""

QUIET_SECONDS = 2.0
_REFRESH_SECONDS = 0.25
_WIDGET = "application/vnd.jupyter.widget-view+json"
_only_one = threading.Lock()
_asker: ContextVar[Show | None] = ContextVar("asker", default=None)


def progress_to(show: Show) -> AbstractContextManager[None]:
    return holding(_asker, show)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float | None], None] | None]:
    """Gives what `RunRequest.progress` takes; `None` where there is nowhere to draw."""
    asker = _asker.get()
    if not (asker or _is_in_a_cell()) or not _only_one.acquire(blocking=False):
        yield None
        return
    ticker = _Ticker(label, nullcontext(asker) if asker else _bar_under_the_cell())
    # The context holds the cell that the output belongs to.
    thread = threading.Thread(target=copy_context().run, args=[ticker.tick], daemon=True)
    thread.start()
    try:
        yield ticker.report
    finally:
        ticker.finished.set()
        _only_one.release()
        thread.join()


def _is_in_a_cell() -> bool:
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    kernel = getattr(shell, "kernel", None)
    return bool(kernel and kernel.get_parent().get("msg_type") == "execute_request")


class _Ticker:
    def __init__(self, label: str, display: AbstractContextManager[Show]) -> None:
        self.finished = threading.Event()
        self._label, self._display, self._started = label, display, monotonic()
        self._share: float | None = None

    def report(self, share: float | None) -> None:
        self._share = share

    def tick(self) -> None:
        if self.finished.wait(QUIET_SECONDS):
            return
        with self._display as show:
            while True:
                share = self._share
                done = "" if share is None else f"{share:.0%} after "
                show(f"{self._label}: {done}{monotonic() - self._started:.0f} s", share)
                if self.finished.wait(_REFRESH_SECONDS):
                    break


@contextmanager
def _bar_under_the_cell() -> Iterator[Show]:
    """It leaves no output behind."""
    import ipywidgets
    from IPython.display import DisplayHandle

    bar, label = ipywidgets.FloatProgress(max=1), ipywidgets.Label()
    row, handle = ipywidgets.HBox([bar, label]), DisplayHandle()

    def show(text: str, share: float | None) -> None:
        label.value, bar.value = text, share or 0
        bar.layout.display = "none" if share is None else None

    # With no text form, there is nothing for nbval to compare.
    handle.display({_WIDGET: row._repr_mimebundle_()[_WIDGET]}, raw=True)
    yield show
    handle.update({}, raw=True)
    for widget in (row, bar, label, row.layout, bar.layout, bar.style, label.layout, label.style):
        widget.close()
