"""The stepper on a file that the browser sends: one that is uploaded, or open in an editor."""

import re
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from workbench.errors import WorkbenchError
from workbench.lowering.pipeline import parse_pipeline
from workbench.views.base import View, answers
from workbench.views.stepper.state import blank_state
from workbench.views.stepper.stepper import Stepper

_RUN_LINE = re.compile(r"RUN:.*")
_QUICK_LOWERING_SECONDS = 0.5


class OpenedFile(View[Any]):
    """Lowers each new text of a file, with the program, pipeline and launch chosen before."""

    front = "file"

    def __init__(self, load: Callable[..., Any], setup: dict[str, Any] | None = None) -> None:
        """`setup` is what `file` answered in an earlier kernel."""
        self._load = load
        self.stepper: Stepper | None = None
        super().__init__(None)
        self._forget(setup or {})

    def _forget(self, setup: dict[str, Any]) -> None:
        self.stepper = self.subject = None
        self._problem, self._is_stale = "", False
        self._programs: Sequence[Any] = ()
        self._run_lines: list[str] | None = None
        self._first_setup = setup
        self._chosen: int | None = setup.get("program")

    def state(self) -> dict[str, Any]:
        return blank_state()

    def opening(self, state: dict[str, Any]) -> Iterable[tuple[str, dict[str, Any]]]:
        return [("file", {})]

    def picture(self, **_: Any) -> None:
        return None

    def is_slow(self, method: str) -> bool:
        return self.stepper is not None and self.stepper.is_slow(method)

    def answer(self, method: str, parameters: dict[str, Any]) -> dict[str, Any]:
        if self.stepper is None or hasattr(self, method):
            return super().answer(method, parameters)
        return self.stepper.answer(method, parameters)

    @answers
    def file(self) -> dict[str, Any]:
        return {
            "programs": len(self._programs),
            "problem": self._problem,
            "hasStepper": self.stepper is not None,
            "isStale": self._is_stale,
            "setup": self._setup,
        }

    @property
    def _setup(self) -> dict[str, Any]:
        if not (stepper := self.stepper):
            return self._first_setup | {"program": self._chosen}
        launch = vars(stepper.launch_fields)
        return {"program": self._chosen, "pipeline": stepper.typed_pipeline, "launch": launch}

    @answers
    def open(self, name: str, content: bytes) -> None:
        self._attempt(lambda: self._take(self._load(content, name=name)))

    @answers
    def choose(self, index: int) -> None:
        self._chosen = index
        self._attempt(lambda: self._show(self._programs[index], self._setup.get("pipeline")))

    @answers
    def edit(self, pipeline: str) -> None:
        if self.stepper:
            self.stepper.edit(pipeline)
            self._problem = self._problem if self._is_stale else ""
            self.notify()

    def _attempt(self, show: Callable[[], None]) -> None:
        """If it fails, the stages of the text before stay, and are marked as such."""
        self._problem, self._is_stale = "It was interrupted while it loaded.", True
        try:
            show()
            self._is_stale = False
        except WorkbenchError as refusal:
            self._problem = refusal.message
        finally:
            self.notify()

    def _take(self, loaded: Any) -> None:
        """Takes all that `load` gives: a program, several, or the trace of a log."""
        is_several = isinstance(loaded, Sequence) and not hasattr(loaded, "steps")
        self._programs = loaded if is_several else [loaded]
        if self._chosen is None or self._chosen not in range(len(self._programs)):
            self._chosen = self._first_that_loads()
        program = self._programs[self._chosen]
        run_lines = _RUN_LINE.findall(program.stage.source) if hasattr(program, "stage") else []
        # Of a typed pipeline and the RUN line, the one that was edited last counts.
        is_as_before = self._run_lines in (None, run_lines)
        self._run_lines = run_lines
        self._show(program, self._setup.get("pipeline") if is_as_before else None)

    def _first_that_loads(self) -> int:
        """MLIR's own test files hold programs that are wrong on purpose."""
        for index in range(len(self._programs)):
            with suppress(WorkbenchError):
                self._programs[index]
                return index
        return 0

    def _show(self, loaded: Any, pipeline: str | None) -> None:
        self._problem = ""
        try:
            subject = _lowered(loaded, pipeline)
        except WorkbenchError as refusal:
            subject, self._problem = loaded, refusal.message
        if self.stepper is None:
            self.stepper = Stepper(loaded)
            self.stepper.launch(**self._first_setup.get("launch", {}))
            self.stepper.notify = self._follow_stepper
        self.stepper.typed_pipeline = pipeline
        self.stepper.show(subject)

    def _follow_stepper(self) -> None:
        self.subject = self.stepper and self.stepper.subject
        self.notify()


def _lowered(loaded: Any, pipeline: str | None) -> Any:
    """Waits a moment for the stages, so that those of a small file replace the old ones at once."""
    if hasattr(loaded, "steps"):
        trace = loaded.edit(pipeline, wait=False) if pipeline else loaded
    elif "RUN:" in loaded.stage.source:
        # It may be the RUN line's own text, confirmed with Enter, so it is trusted no more.
        trace = loaded.lower(pipeline and parse_pipeline(pipeline), wait=False)
    elif pipeline:
        trace = loaded.lower(pipeline, wait=False)
    else:
        return loaded
    done = threading.Event()
    trace.subscribe(lambda _: done.set() if trace.done else None)
    if not trace.done:
        done.wait(_QUICK_LOWERING_SECONDS)
    return trace
