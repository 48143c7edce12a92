"""A button that loads IR from the browser's machine, and shows it in the stepper."""

from collections.abc import Callable
from typing import Any

import traitlets

from workbench.ir.files import check_size
from workbench.views.base import answers
from workbench.views.kit.widget import ViewWidget
from workbench.views.stepper.opened_file import OpenedFile


class UploadedFile(OpenedFile):
    front = "upload"

    def __init__(self, load: Callable[..., Any], on_load: Callable[[Any], None]) -> None:
        super().__init__(load)
        self._on_load = on_load

    def text(self) -> str:
        return "A button that uploads IR"

    @answers
    def expect(self, name: str, size: int) -> None:
        """Clears the earlier file away, and refuses one that is too large before it is sent."""
        if self.stepper:
            self.stepper.stop_lowering()
            self.stepper.session.close()
        self._forget({})
        self._on_load(None)
        self.notify()
        check_size(size, name)

    def _take(self, loaded: Any) -> None:
        self._on_load(loaded)
        super()._take(loaded)


class Upload(ViewWidget):
    program = traitlets.Any()
    """What `load` made of the last file, or `None`."""

    def __init__(self, load: Callable[..., Any]) -> None:
        super().__init__(UploadedFile(load, lambda loaded: self.set_trait("program", loaded)))
