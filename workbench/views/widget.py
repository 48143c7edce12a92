"""Carries a view's state and answers between the kernel and the browser, as an ipywidget."""

import traceback
from contextlib import suppress
from typing import Any

import anywidget
import traitlets

from workbench.errors import WorkbenchError
from workbench.views.assets import script
from workbench.views.base import View
from workbench.views.picture import picture_bytes
from workbench.views.wire import encode


class _State(traitlets.Any):
    def validate(self, widget: Any, value: Any) -> Any:
        return widget.view.accept(self.name, value)


class ViewWidget(anywidget.AnyWidget):
    """Its state is a small loader and the selection. The front end asks for all else, its own code
    included, so a notebook that saves widget state grows with neither."""

    _esm = script("loader")
    _front = traitlets.Unicode().tag(sync=True)

    def __init__(self, view: View[Any]) -> None:
        self.view = view
        self.add_traits(**{name: _State(v).tag(sync=True) for name, v in view.state().items()})
        super().__init__(_front=view.front)
        view.notify = lambda: self.send({"changed": True})
        self.on_msg(self._reply)

    @property
    def subject(self) -> Any:
        """What it shows now: after an edit of the pipeline, the new trace."""
        return self.view.subject

    def _reply(self, _: Any, request: dict[str, Any], __: Any) -> None:
        try:
            if request["method"] == "$script":
                reply, buffers = encode({"result": script("views")})
            else:
                reply, buffers = encode(self.view.answer(request["method"], request["parameters"]))
        except Exception:
            # Raised from here, it would be lost, and the front end would wait for ever.
            reply, buffers = {"error": traceback.format_exc()}, []
        self.send({"id": request["id"], **reply}, buffers)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        bundle, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        bundle["text/plain"] = repr(self)
        with suppress(WorkbenchError):  # the widget itself shows the message
            if png := picture_bytes(self.view.picture(**self.view.options), ".png"):
                bundle["image/png"] = png
        return bundle, metadata

    def __repr__(self) -> str:
        return self.view.text()
