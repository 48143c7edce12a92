"""Carries a view's state and answers between the kernel and the browser, as an ipywidget."""

import traceback
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

import anywidget
import traitlets
from numpy.typing import NDArray

from workbench.errors import WorkbenchError
from workbench.views.base import View
from workbench.views.kit.assets import script
from workbench.views.kit.picture import picture_bytes
from workbench.views.kit.precomputed import PrecomputedReplies
from workbench.views.kit.wire import encode
from workbench.views.kit.work import WorkQueue

_WIDGET = "application/vnd.jupyter.widget-view+json"
_LARGEST_WORTH_PACKING = 2**20
_LARGEST_OPENING = 40_000
_LARGEST_SVG = 100_000
_MOST_REMOTE_ARRAYS = 8
"""As many as one drawing has."""

_Reply = tuple[dict[str, Any], list[memoryview]]


class _State(traitlets.Any):
    def validate(self, widget: Any, value: Any) -> Any:
        return widget.view.accept(self.name, value)


class ViewWidget(anywidget.AnyWidget):
    """Its state is a small loader and the selection. The front end asks for all else, so a notebook
    that saves widget state grows neither with the front end's code nor with the IR."""

    _esm = script("loader")
    _front = traitlets.Unicode().tag(sync=True)
    _opening = traitlets.Unicode().tag(sync=True)
    """The first answers, if they are small: a kernel that runs on to the next cell hears no
    question. They are dropped once they are shown or out of date."""

    def __init__(self, view: View[Any]) -> None:
        self.view = view
        self._remote: dict[int, NDArray[Any]] = {}
        self._remote_numbers = count()
        self._parts: list[memoryview] = []
        """Of a file that is on its way. Jupyter drops the connection on a message of 10 MiB."""
        self._work = WorkQueue[_Reply](lambda id_, text: self.send({"task": id_, "progress": text}))
        self.add_traits(**{name: _State(v).tag(sync=True) for name, v in view.state().items()})
        super().__init__(_front=view.front)
        view.notify = self._announce_change
        self.on_msg(self._hear)

    @property
    def subject(self) -> Any:
        """What it shows now: after an edit of the pipeline, the new trace."""
        return self.view.subject

    def close(self) -> None:
        self._work.stop_all()
        super().close()

    def _announce_change(self) -> None:
        self._opening = ""
        self.send({"changed": True})

    def _hear(self, _: Any, request: dict[str, Any], buffers: list[memoryview]) -> None:
        self._opening = ""
        id_, method, parameters = request["id"], request["method"], request["parameters"]
        if method == "$stop":
            self._work.stop(parameters["task"])
        elif method == "$part":
            self._parts[parameters["index"] :] = buffers
        elif method != "$shown":
            if "$parts" in parameters:
                parameters["content"] = b"".join(self._parts[: parameters.pop("$parts")])
                self._parts = []
            work = partial(self._answer, method, parameters)
            holds_up_others = not self.view.is_slow(method)
            return self._work.submit(id_, work, partial(self._reply, id_), holds_up_others)
        self.send({"id": id_})

    def _reply(self, id_: str, outcome: Future[_Reply]) -> None:
        try:
            reply, buffers = outcome.result()
        except KeyboardInterrupt:
            reply, buffers = {"error": "Interrupted.", "interrupted": True}, []
        except BaseException:  # or the front end would wait for ever
            reply, buffers = {"error": traceback.format_exc()}, []
        self.send({"id": id_, **reply}, buffers)

    def _answer(self, method: str, parameters: dict[str, Any]) -> _Reply:
        return encode(self._result(method, parameters), self._keep)

    def _result(self, method: str, parameters: dict[str, Any]) -> dict[str, Any]:
        match method:
            case "$script":
                return {"result": script("views")}
            case "$numbers":
                flat = self._remote[parameters["remote"]].flat
                return {"result": [flat[start:stop] for start, stop in parameters["spans"]]}
        return self.view.answer(method, parameters)

    def _keep(self, array: NDArray[Any]) -> int:
        number = next(self._remote_numbers)
        self._remote[number] = array
        self._remote.pop(number - _MOST_REMOTE_ARRAYS, None)
        return number

    def _prepare_opening(self) -> None:
        recording = PrecomputedReplies()
        for method, parameters in self.view.opening(self.get_state(list(self.view.state()))):
            with suppress(Exception):  # the front end then asks, and shows the traceback
                reply, buffers = self._answer(method, parameters)
                if sum(buffer.nbytes for buffer in buffers) <= _LARGEST_WORTH_PACKING:
                    recording.add(method, parameters, reply, buffers)
        packed = recording.packed({})
        self._opening = packed if len(packed) <= _LARGEST_OPENING else ""

    def _repr_mimebundle_(self, **options: Any) -> Any:
        self._prepare_opening()
        bundle, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        # By this the JupyterLab extension knows to show the text and picture once the kernel is
        # gone. A MIME type of our own would be compared by nbval.
        bundle[_WIDGET]["mlir_workbench"] = True
        bundle["text/plain"] = repr(self)
        with suppress(WorkbenchError):  # the widget itself shows the message
            picture = self.view.picture(**self.view.options)
            if png := picture_bytes(picture, ".png"):
                bundle["image/png"] = png
            elif (svg := picture_bytes(picture, ".svg")) and len(svg) <= _LARGEST_SVG:
                bundle["image/svg+xml"] = svg.decode()
        return bundle, metadata

    def __repr__(self) -> str:
        return self.view.text()
