"""Carries a view's state and answers between the kernel and the browser, as an ipywidget."""

import traceback
from typing import Any

import anywidget
import traitlets

from workbench.views.assets import script
from workbench.views.base import View
from workbench.views.wire import encode


class ViewWidget(anywidget.AnyWidget):
    """Its state is a small loader and the selection. The front end asks for all else, its own code
    included, so a notebook that saves widget state grows with neither."""

    _esm = script("loader")
    _front = traitlets.Unicode().tag(sync=True)

    def __init__(self, view: View[Any]) -> None:
        state = view.state()
        self.add_traits(**{name: traitlets.Any(state[name]).tag(sync=True) for name in state})
        super().__init__(_front=view.front)
        self.view = view
        for name in state:
            self._register_validator(self._accept, [name])
        view.notify = lambda: self.send({"changed": True})
        self.on_msg(self._reply)

    @property
    def subject(self) -> Any:
        """What it shows now: after an edit of the pipeline, the new trace."""
        return self.view.subject

    def _accept(self, proposal: Any) -> Any:
        return self.view.accept(proposal.trait.name, proposal.value)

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

    def __repr__(self) -> str:
        return repr(self.view.subject) if hasattr(self, "view") else "ViewWidget()"
