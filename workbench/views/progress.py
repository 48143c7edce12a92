"""A bar under a notebook's cell while a long run lasts. It leaves no output behind."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from time import monotonic

QUIET_SECONDS = 2.0
_REFRESH_SECONDS = 0.25
_WIDGET = "application/vnd.jupyter.widget-view+json"
_only_one = threading.Lock()


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float | None], None] | None]:
    """Gives what `RunRequest.progress` takes; `None` where there is nowhere to draw."""
    if not _is_in_a_cell() or not _only_one.acquire(blocking=False):
        yield None
        return
    bar = _Bar(label)
    # The context holds the cell that the output belongs to.
    drawer = threading.Thread(target=copy_context().run, args=[bar.draw], daemon=True)
    drawer.start()
    try:
        yield bar.report
    finally:
        bar.finished.set()
        _only_one.release()
        drawer.join()


def _is_in_a_cell() -> bool:
    """A run that a widget asked for is not: the widget shows that it is busy."""
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    kernel = getattr(shell, "kernel", None)
    return bool(kernel and kernel.get_parent().get("msg_type") == "execute_request")


class _Bar:
    def __init__(self, label: str) -> None:
        self.finished = threading.Event()
        self._label, self._started = label, monotonic()
        self._share: float | None = None

    def report(self, share: float | None) -> None:
        self._share = share

    def draw(self) -> None:
        if self.finished.wait(QUIET_SECONDS):
            return
        import ipywidgets
        from IPython.display import DisplayHandle

        bar, text = ipywidgets.FloatProgress(max=1), ipywidgets.Label()
        row, handle = ipywidgets.HBox([bar, text]), DisplayHandle()
        # With no text form, there is nothing for nbval to compare.
        handle.display({_WIDGET: row._repr_mimebundle_()[_WIDGET]}, raw=True)
        while True:
            share = self._share
            bar.value, bar.layout.display = share or 0, "none" if share is None else None
            done = "" if share is None else f"{share:.0%} after "
            text.value = f"{self._label}: {done}{monotonic() - self._started:.0f} s"
            if self.finished.wait(_REFRESH_SECONDS):
                break
        handle.update({}, raw=True)
        for widget in (row, bar, text, row.layout, bar.layout, bar.style, text.layout, text.style):
            widget.close()
