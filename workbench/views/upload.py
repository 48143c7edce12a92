"""A button that loads IR from the browser's machine, and shows it in the stepper."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import ipywidgets
import traitlets

from workbench.errors import WorkbenchError
from workbench.views.base import View
from workbench.views.blocks import Block, Text
from workbench.views.trace import Stepper
from workbench.views.widget import ViewWidget


def stepper_for(loaded: Any) -> Any:
    """The widget for all that `load` can give. A program with a RUN line is lowered by it."""
    if isinstance(loaded, Sequence) and not hasattr(loaded, "steps"):
        return _one_of_several(loaded)
    if hasattr(loaded, "lower"):
        with suppress(WorkbenchError):
            loaded = loaded.lower(wait=False)
    return ViewWidget(Stepper(loaded))


class Refusal(View[WorkbenchError]):
    def draw(self) -> Block:
        return Text(self.subject.message, "bad", mono=True)


def _one_of_several(programs: Sequence[Any]) -> Any:
    parts = {f"{index + 1} of {len(programs)}": index for index in range(len(programs))}
    choice, box = ipywidgets.Dropdown(description="Program", options=parts), ipywidgets.VBox()

    def show(_: Any = None) -> None:
        try:
            box.children = [choice, stepper_for(programs[choice.value])]
        except WorkbenchError as error:
            box.children = [choice, ViewWidget(Refusal(error))]

    choice.observe(show, "value")
    show()
    return box


class Upload(ipywidgets.VBox):  # type: ignore[misc]
    program = traitlets.Any()
    """What `load` made of the last file, or `None`."""

    def __init__(self, load: Callable[..., Any]) -> None:
        self._load = load
        self._button = ipywidgets.FileUpload(description="Upload IR", layout={"width": "auto"})
        self._button.layout.align_self = "flex-start"
        self._button.observe(self._receive, "value")
        super().__init__([self._button])

    def _receive(self, _: Any) -> None:
        if not self._button.value:
            return
        (file,) = self._button.value
        self._button.value = ()  # or the notebook's widget state would hold the file
        try:
            self.program = self._load(bytes(file.content), name=file.name)
            shown = stepper_for(self.program)
        except WorkbenchError as error:
            self.program, shown = None, ViewWidget(Refusal(error))
        self.children = [self._button, shown]

    def __repr__(self) -> str:
        return "A button that uploads IR"
