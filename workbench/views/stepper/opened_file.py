"""The stepper on a file that was uploaded or opened, lowered by its RUN line."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from workbench.errors import WorkbenchError
from workbench.views.base import answers
from workbench.views.stepper.stepper import Stepper


class OpenedFile(Stepper):
    def __init__(self, loaded: Any) -> None:
        """Takes all that `load` gives: a program, several, or the trace of a log."""
        is_several = isinstance(loaded, Sequence) and not hasattr(loaded, "steps")
        self._programs = loaded if is_several else [loaded]
        self._problem = ""
        self._chosen = self._first_that_loads()
        super().__init__(self._lowered(self._programs[self._chosen]))

    def _first_that_loads(self) -> int:
        """MLIR's own test files hold programs that are wrong on purpose."""
        for index in range(len(self._programs)):
            with suppress(WorkbenchError):
                self._programs[index]
                return index
        return 0

    def _lowered(self, loaded: Any) -> Any:
        self._problem = ""
        if hasattr(loaded, "lower"):
            try:
                return loaded.lower(wait=False)
            except WorkbenchError as refusal:
                self._problem = refusal.message if "RUN:" in loaded.stage.source else ""
        return loaded

    @answers
    def outline(self) -> dict[str, Any]:
        file = {"programs": len(self._programs), "chosen": self._chosen, "problem": self._problem}
        return super().outline() | {"file": file}

    @answers
    def edit(self, pipeline: str) -> None:
        super().edit(pipeline)
        self._problem = ""

    @answers
    def choose(self, index: int) -> None:
        self._replace(self._lowered(self._programs[index]))
        self._chosen = index
