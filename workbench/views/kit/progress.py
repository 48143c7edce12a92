"""Tells how far a long run is: under its cell, or in the widget that asked for it."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from time import monotonic
from typing import Any

from workbench.contexts import holding
from workbench.runs.request import Progress
from workbench.views.kit.assets import script

QUIET_SECONDS = 2.0
REFRESH_SECONDS = 0.25
_WIDGET = "application/vnd.jupyter.widget-view+json"


class Activity:
    """What a piece of long work is doing, and how far it is."""

    def __init__(self, label: str) -> None:
        self.label = label
        self.share: float | None = None
        self.started = monotonic()
        self.is_labelled = False
        """Whether a `progress_bar` reports to it. Those inside that one then stay silent."""

    def report(self, share: float | None) -> None:
        self.share = share

    @contextmanager
    def labelled(self, label: str) -> Iterator[Progress]:
        before, self.label, self.is_labelled = self.label, label, True
        try:
            yield self.report
        finally:
            self.label, self.share, self.is_labelled = before, None, False

    def __str__(self) -> str:
        done = "" if self.share is None else f"{self.share:.0%} after "
        return f"{self.label}: {done}{monotonic() - self.started:.0f} s"


_activity: ContextVar[Activity | None] = ContextVar("activity", default=None)


def progress_to(activity: Activity) -> AbstractContextManager[None]:
    return holding(_activity, activity)


@contextmanager
def progress_bar(label: str) -> Iterator[Progress | None]:
    """Gives what `RunRequest.progress` takes; `None` where there is nowhere to draw."""
    activity = _activity.get()
    if activity and not activity.is_labelled:
        with activity.labelled(label) as report:
            yield report
    elif not activity and _is_in_a_cell():
        activity = Activity(label)
        with progress_to(activity), activity.labelled(label) as report, _under_the_cell(activity):
            yield report
    else:
        yield None


def running_kernel() -> Any:
    """The Jupyter kernel that this process is, or `None`."""
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    return getattr(shell, "kernel", None)


def _is_in_a_cell() -> bool:
    kernel = running_kernel()
    return bool(kernel and kernel.get_parent().get("msg_type") == "execute_request")


@contextmanager
def _under_the_cell(activity: Activity) -> Iterator[None]:
    finished = threading.Event()
    # The context holds the cell that the output belongs to.
    args = [_show_bar, activity, finished]
    thread = threading.Thread(target=copy_context().run, args=args, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _show_bar(activity: Activity, finished: threading.Event) -> None:
    """Draws a bar until the work is finished. It leaves no output behind."""
    if finished.wait(QUIET_SECONDS):
        return
    import anywidget
    import ipywidgets
    from IPython.display import DisplayHandle

    class StopButton(anywidget.AnyWidget):
        _esm = script("stopButton")

    bar, label, stop = ipywidgets.FloatProgress(max=1), ipywidgets.Label(), StopButton()
    row, handle = ipywidgets.HBox([bar, label, stop]), DisplayHandle()
    # With no text form, there is nothing for nbval to compare.
    handle.display({_WIDGET: row._repr_mimebundle_()[_WIDGET]}, raw=True)
    while True:
        label.value, bar.value = str(activity), activity.share or 0
        bar.layout.display = "none" if activity.share is None else None
        if finished.wait(REFRESH_SECONDS):
            break
    handle.update({}, raw=True)
    for widget in (row, bar, label, stop):
        for part in filter(None, [widget.layout, getattr(widget, "style", None), widget]):
            part.close()
