"""A button that loads IR from the browser's machine, and shows it in the stepper."""

from collections.abc import Callable
from typing import Any

import ipywidgets
import traitlets

from workbench.errors import WorkbenchError
from workbench.views.base import View
from workbench.views.blocks import Text, ViewBlock
from workbench.views.kit.widget import ViewWidget
from workbench.views.stepper.opened_file import OpenedFile


class Refusal(View[WorkbenchError]):
    def draw(self) -> ViewBlock:
        return Text(self.subject.message, "bad", mono=True)


class Upload(ipywidgets.VBox):  # type: ignore[misc]
    program = traitlets.Any()
    """What `load` made of the last file, or `None`."""

    def __init__(self, load: Callable[..., Any]) -> None:
        self._load = load
        self._shown: ViewWidget | None = None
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
            view: View[Any] = OpenedFile(self.program)
        except WorkbenchError as error:
            self.program, view = None, Refusal(error)
        if self._shown:
            self._shown.close()
        self._shown = ViewWidget(view)
        self.children = [self._button, self._shown]

    def __repr__(self) -> str:
        return "A button that uploads IR"
