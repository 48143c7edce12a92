"""The stepper: a trace's passes, each stage's IR and changes, and the panes beside them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import cache
from itertools import accumulate, takewhile
from operator import index as whole_number
from pathlib import Path
from typing import Any
from weakref import WeakMethod

from workbench.errors import WorkbenchError
from workbench.ir.changes import changes
from workbench.lowering.catalog import catalog
from workbench.runs.request import RunRequest
from workbench.views.base import View, answers
from workbench.views.blocks import ViewBlock
from workbench.views.kit.discovery import subclasses_in
from workbench.views.kit.options import check_option, check_options
from workbench.views.stepper.outline import rows_of, verdict_of
from workbench.views.stepper.page import page_of
from workbench.views.stepper.pane import Pane, Selection
from workbench.views.stepper.selection_text import changes_text, drawing_text
from workbench.views.stepper.session import Session

_REMEMBERED_DRAWINGS = 200
_LONG_SOURCE = 200_000


@cache
def _pane_classes() -> list[type[Pane]]:
    return sorted(subclasses_in("workbench.views.stepper.panes", Pane), key=lambda pane: pane.order)


class Stepper(View[Any]):
    shows = ("Trace", "Program")
    front = "stepper"

    def __init__(
        self,
        subject: Any,
        /,
        *args: Any,
        stage: int | None = None,
        line: int | None = None,
        value: str | None = None,
        pane: str | None = None,
        **options: Any,
    ) -> None:
        """Options are those of a run, or the first values of the pane's controls."""
        super().__init__(subject)
        of_runs = [field.name for field in fields(RunRequest) if field.name != "args"]
        launch = {name: options.pop(name) for name in of_runs if name in options}
        self._edition = 0
        self._open(subject, args, launch)
        self._starts_where_told = stage is not None
        if stage is None:
            stage = (verdict_of(self.session) or {}).get("firstBad")
        if stage is None:
            stage = -1 if self.session.failure or value else 0
        first = {"stage": stage, "line": line, "value": value, "pane": pane or (value and "Values")}
        self._state = {name: self.accept(name, given) for name, given in first.items()}
        title = self._state["pane"]
        check_options(self._pane(title).draw if title else self.draw, options, [*first, *of_runs])
        self._first_controls = {title: options}

    def _open(self, subject: Any, args: Sequence[Any], launch: dict[str, Any]) -> None:
        self.subject = subject
        self.session = Session(subject, args, launch)
        self.panes = [pane(self.session) for pane in _pane_classes()]
        self.seen: list[dict[str, Any]] = []
        """The drawings that were asked for, which a saved page keeps."""
        self._edition += 1
        if self.session.trace is not None:
            tell = WeakMethod(self._tell)  # a trace must not keep all its steppers alive
            self.session.trace.subscribe(lambda _: (method := tell()) and method())

    def _tell(self) -> None:
        self.notify()

    def state(self) -> dict[str, Any]:
        return self._state

    def accept(self, name: str, value: Any) -> Any:
        if name != "stage":
            check_option(name, value, int | None if name == "line" else str | None)
            return self._pane(value).title if name == "pane" and value is not None else value
        trace = self.session.trace
        count = len(self.session.programs) if trace is None or trace.done else len(trace.steps) + 1
        try:
            return range(count)[whole_number(value)]
        except (IndexError, TypeError):
            raise WorkbenchError(f"The stages are 0 to {count - 1}, not {value!r}.") from None

    def text(self) -> str:
        if self.session.trace is None or not self._is_long:
            return "\n".join([super().text(), *self._selection_text()])
        # A trace's own text form prints every stage, which a long one must not wait for.
        rows = enumerate(rows_of(self.session, ()))
        listed = [f"{index:>2}  {row['name']}  ({row['state']})" for index, row in rows]
        return "\n".join(
            [*listed, self.session.failure.message] if self.session.failure else listed
        )

    def _selection_text(self) -> Iterator[str]:
        stage, title, programs = self._state["stage"], self._state["pane"], self.session.programs
        if self._starts_where_told and not title and 0 < stage < len(programs):
            yield f"\nStage {stage}:"
            yield from changes_text(programs[stage - 1].text, programs[stage].text) or ["no change"]
        if title and self._pane(title).is_repeatable:
            yield f"\n{title} at stage {stage}:"
            try:
                yield from drawing_text(self.picture())
            except WorkbenchError as refusal:
                yield refusal.message

    def picture(self, **_: Any) -> ViewBlock | None:
        """That of the open pane."""
        state = dict(self._state)
        return self.pane(title, state, {}) if (title := state.pop("pane")) else None

    def opening(self, state: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
        trace, programs = self.session.trace, self.session.programs
        if self._is_long or (trace is not None and not trace.done):
            return
        yield "outline", {}
        lengths = accumulate(len(program.text) for program in programs)
        for index, _ in enumerate(takewhile(lambda total: total < _LONG_SOURCE, lengths)):
            yield "stage", {"index": index}
        if title := state.pop("pane"):
            yield "pane", {"title": title, "at": state, "controls": {}}

    @property
    def _is_long(self) -> bool:
        return len(self.session.programs[0].stage.source) > _LONG_SOURCE

    def _pane(self, title: str) -> Pane:
        titled = {pane.title.lower(): pane for pane in self.panes if pane.title}
        if title.lower() not in titled:
            raise WorkbenchError(f"There is no pane {title!r}. The panes: {', '.join(titled)}.")
        return titled[title.lower()]

    def selection(self, at: dict[str, Any]) -> Selection:
        return Selection(program=self._program(at["stage"]), **at)

    def _program(self, stage: int) -> Any:
        if not 0 <= stage < len(self.session.programs):
            raise WorkbenchError(f"Stage {stage} is not there yet.")
        return self.session.programs[stage]

    @answers
    def outline(self) -> dict[str, Any]:
        trace, grid = self.session.trace, self.session.launch.get("grid") or ()
        tabs = [pane for pane in self.panes if pane.title and pane.applies()]
        return {
            "edition": self._edition,
            "name": self.session.programs[0].stage.name,
            "pipeline": "" if trace is None else trace.pipeline,
            "rows": rows_of(self.session, self.panes),
            "startsAtFailure": bool(self.session.failure) and not self._starts_where_told,
            "report": verdict_of(self.session),
            "panes": [
                {"title": pane.title, "fleeting": pane.fleeting, "keepsClicks": pane.keeps_clicks}
                for pane in tabs
            ],
            "grid": ", ".join(map(str, grid if isinstance(grid, Sequence) else [grid])),
        }

    @answers
    def stage(self, index: int) -> dict[str, Any]:
        text = self._program(index).text
        before = self._program(index - 1).text if index else None
        if text == before:
            return {"text": None, "hunks": []}
        return {"text": text, "hunks": [] if before is None else changes(before, text)}

    @answers
    def counts(self, index: int) -> str:
        return str(self._program(index).op_counts.summary)

    @answers
    def substages(self, stage: int, pane: int) -> list[dict[str, Any]]:
        before, found = self._program(max(0, stage - 1)).text, []
        for substage in self.panes[pane].substages(stage):
            text = None if substage.text == before else substage.text
            found.append(vars(substage) | {"text": text, "hunks": changes(before, substage.text)})
            before = substage.text
        return found

    @answers
    def pane(self, title: str, at: dict[str, Any], controls: dict[str, Any]) -> ViewBlock:
        given = self._first_controls.get(title, {}) | controls
        drawn = self._pane(title).draw(self.selection(at), **given)
        question = {"title": title, "at": at, "controls": controls}
        self.seen = [*self.seen[-_REMEMBERED_DRAWINGS:], question]
        return drawn

    @answers
    def claim(self, at: dict[str, Any]) -> str | None:
        selection = self.selection(at)
        return next((pane.title for pane in self.panes if pane.claims(selection)), None)

    @answers
    def hover(self, at: dict[str, Any]) -> str:
        selection = self.selection(at)
        return "\n".join(filter(None, (pane.hover(selection) for pane in self.panes)))

    @answers
    def passes(self) -> list[Any]:
        return list(catalog().values())

    @answers
    def edit(self, pipeline: str) -> None:
        """Shows a new trace. The one that the stepper was made from stays as it was."""
        old = self.session
        if old.trace is None:
            self._replace(old.programs[0].lower(pipeline if pipeline.strip() else None, wait=False))
        else:
            self._replace(old.trace.edit(pipeline, wait=False))

    def _replace(self, subject: Any) -> None:
        old = self.session
        if old.trace is not None and self._edition > 1:  # the first trace is the user's own
            old.trace.cancel()
        self._open(subject, old.args, old.launch | {"watch": old.watched})

    @answers
    def launch(self, grid: str) -> None:
        sizes = [size for size in re.split(r"[\s,x×()]+", grid) if size]
        if len(sizes) > 3 or not all(size.isdecimal() and int(size[:20]) for size in sizes):
            raise WorkbenchError(f"A grid is up to three sizes, such as 1, 8, 1; not {grid!r}.")
        self.session.launch.pop("grid", None)
        if sizes:
            self.session.launch["grid"] = (*map(int, sizes), 1, 1)[:3]
        self.panes = [type(pane)(self.session) for pane in self.panes]

    @answers
    def check(self) -> None:
        if self.session.trace is not None:
            self.session.trace.check(*self.session.args, **self.session.launch)

    @answers
    def reproducer(self) -> str:
        return self.session.failure.reproducer if self.session.failure else ""

    @answers
    def page(self, state: dict[str, Any]) -> str:
        return page_of(self, state)

    def save_html(self, path: Path) -> None:
        """Writes it as one page. The values named in `watch` are run and saved, in every stage."""
        page = self.page(self.state())
        try:
            path.write_text(page, encoding="utf-8")
        except OSError as error:
            raise WorkbenchError(f"Cannot write {path}: {error.strerror}.") from None
