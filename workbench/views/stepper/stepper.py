"""The stepper: a trace's passes, each stage's IR and changes, and the panes beside them.

All on screen follows from two things. The `Session` is what is looked at; only this class replaces
it. The state is where the user looks; the front end and Python may both set it.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, count, takewhile
from operator import index as whole_number
from pathlib import Path
from typing import Any
from weakref import WeakMethod

import numpy as np

from workbench.errors import WorkbenchError
from workbench.ir.changes import changes
from workbench.lowering.catalog import catalog
from workbench.running.dispatch import frozen, request_of
from workbench.runs.request import RunRequest
from workbench.user_files import write_output
from workbench.views.base import View, answers, answers_slowly
from workbench.views.blocks import ViewBlock
from workbench.views.kit.discovery import subclasses_in
from workbench.views.kit.options import check_option, check_options
from workbench.views.stepper.inputs import (
    RUN_OPTIONS,
    LaunchFields,
    are_same_inputs,
    completed_from,
)
from workbench.views.stepper.outline import entries_of, rows_of, tab_of, verdict_of
from workbench.views.stepper.page import page_of
from workbench.views.stepper.pane import Pane, Selection
from workbench.views.stepper.selection_text import changes_text, drawing_text, passes_text
from workbench.views.stepper.session import BugKind, Session
from workbench.views.stepper.state import blank_state, pane_question

_REMEMBERED_DRAWINGS = 200
_LONG_SOURCE = 200_000
_editions = count()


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
        of_runs = {name: options.pop(name) for name in RUN_OPTIONS if name in options}
        given = frozen(request_of(args, of_runs))
        if report := getattr(subject, "report", None):
            given = completed_from(given, report.given)
        self.launch_fields = LaunchFields.of(given)
        self.typed_pipeline: str | None = None
        self._users_subject = subject
        self._open(subject, given)
        self._starts_where_told = stage is not None
        self._state = blank_state()
        if stage is None and self.session.report:
            stage = self.session.report.first_bad
        if stage is None:
            stage = -1 if self.session.failure or value else 0
            self._state["place"] = {"failed": True} if self.session.failure else {}
        first = {"stage": stage, "line": line, "value": value, "pane": pane or (value and "Values")}
        for name, first_value in first.items():
            self.accept(name, first_value)
        title = self._state["pane"]
        draw = self._pane(title).draw if title else self.draw
        check_options(draw, options, [*first, *RUN_OPTIONS])
        if options:
            as_json = json.dumps({title: options}, default=lambda each: np.asarray(each).tolist())
            self._state["controls"] = json.loads(as_json)

    def _open(self, subject: Any, given: RunRequest) -> None:
        self.subject, self._edition = subject, next(_editions)
        self._start_session(given)
        if self.session.trace is not None:
            tell = WeakMethod(self._follow_trace)  # a trace must not keep all its steppers alive
            self.session.trace.subscribe(lambda _: (method := tell()) and method())

    def _start_session(self, given: RunRequest) -> None:
        self.session = Session(self.subject, given)
        self.panes = [pane(self.session) for pane in _pane_classes()]
        self.seen: list[dict[str, Any]] = []
        """The drawings that were asked for, which a saved page keeps."""

    def _follow_trace(self) -> None:
        self.session.follow_trace()
        self.notify()

    def show(self, subject: Any) -> None:
        """Shows another program or trace, on the same inputs."""
        old = self.session
        old.close()
        if old.trace is not None and old.trace is not self._users_subject:
            old.trace.cancel()
        self._open(subject, replace(old.given, watch=old.watched))
        self.notify()

    def state(self) -> dict[str, Any]:
        return self._state

    def accept(self, name: str, value: Any) -> Any:
        if name == "stage":
            value = self._stage_index(value)
        elif name in ("line", "value", "pane"):
            check_option(name, value, int | None if name == "line" else str | None)
            value = self._pane(value).title if name == "pane" and value is not None else value
        self._state[name] = value
        return value

    def _stage_index(self, value: Any) -> int:
        trace = self.session.trace
        count = len(self.session.programs) if trace is None or trace.done else len(trace.steps) + 1
        try:
            return range(count)[whole_number(value)]
        except (IndexError, TypeError):
            raise WorkbenchError(f"The stages are 0 to {count - 1}, not {value!r}.") from None

    def text(self) -> str:
        if self.session.trace is None or not self._is_long:
            return "\n".join([super().text(), *self._selection_text()])
        return passes_text(self.session)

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
        question = pane_question(self._state, self.panes)
        return self.pane(**question) if question else None

    def opening(self, state: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
        trace, programs = self.session.trace, self.session.programs
        if self._is_long or (trace is not None and not trace.done):
            return
        yield "outline", {}
        lengths = accumulate(len(program.text) for program in programs)
        for index, _ in enumerate(takewhile(lambda total: total < _LONG_SOURCE, lengths)):
            yield "stage", {"index": index}
        if question := pane_question(state, self.panes):
            yield "pane", question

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
        session = self.session
        return {
            "edition": self._edition,
            "version": session.version,
            "name": session.programs[0].stage.name,
            "pipeline": "" if session.trace is None else session.trace.pipeline,
            "launch": self.launch_fields,
            "rows": rows_of(session, self.panes),
            "report": verdict_of(session),
            "panes": [tab_of(pane) for pane in self.panes if pane.title and pane.applies()],
        }

    @answers_slowly
    def entries(self) -> dict[str, Any]:
        return entries_of(self.session)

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
        drawn = self._pane(title).draw(self.selection(at), **controls)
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
        old, typed = self.session, pipeline if pipeline.strip() else None
        if old.trace is None or (typed is None and "RUN:" in old.programs[0].stage.source):
            lowered = old.programs[0].lower(typed, wait=False)
        else:
            lowered = old.trace.edit(pipeline, wait=False)
        self.typed_pipeline = typed
        self.show(lowered)

    @answers
    def stop_lowering(self) -> None:
        if self.session.trace is not None:
            self.session.trace.cancel()

    @answers
    def launch(self, entry: str = "", grid: str = "", block: str = "") -> None:
        typed, old = LaunchFields(entry, grid, block), self.session
        given = typed.applied_to(old.given)
        self.launch_fields = typed
        if not are_same_inputs(given, old.given):
            old.close()
            self._start_session(replace(given, watch=old.watched))
        self.notify()

    @answers_slowly
    def check(self, on: Sequence[str] = ()) -> None:
        self.session.check(on)
        self.notify()

    @answers_slowly
    def find_culprit(self) -> None:
        self.session.find_culprit()
        self.notify()

    @answers_slowly
    def reduce(self, kind: BugKind, again: bool = False) -> None:
        bug = self.session.bug(kind)
        if again or bug not in self.session.reductions:
            self.session.reduce(bug, self.notify)

    @answers
    def reproducer(self, kind: BugKind = "answer", reduced: bool = False) -> str | None:
        bug = self.session.bug(kind)
        small = self.session.reductions.get(bug) if reduced else None
        return (
            bug.reproducer if isinstance(small, str | WorkbenchError | None) else small.reproducer
        )

    @answers
    def page(self, state: dict[str, Any]) -> str:
        return page_of(self, state)

    def save_html(self, path: Path) -> None:
        """Writes it as one page. The values named in `watch` are run and saved, in every stage."""
        write_output(path, self.page(self.state()))
