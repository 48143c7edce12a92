"""An exercise, or an attempt at one, with the hint and the solution folded away."""

from __future__ import annotations

from functools import cached_property
from inspect import signature
from typing import Any, Protocol

from workbench.views.base import View
from workbench.views.blocks import Bars, Code, Column, Details, Row, Text, ViewBlock
from workbench.views.kit.discovery import view_of


class _Helped(Protocol):
    hint: str
    solution_text: str


class ExerciseView(View[Any]):
    shows = ("Exercise",)

    def draw(self) -> ViewBlock:
        return Column(Text(self.subject.task), *_help(self.subject))


class AttemptView(View[Any]):
    shows = ("Attempt",)

    @cached_property
    def _evidence(self) -> list[View[Any]]:
        return list(map(view_of, self.subject.evidence))

    def draw(self, **clicks: Any) -> ViewBlock:
        attempt = self.subject
        first_line, _, more = repr(attempt).partition("\n")
        return Column(
            Text(first_line, tone="good" if attempt.passed else "bad"),
            Text(more, mono=True) if more else None,
            Row(*(_without(attempt.message, _picture(view, clicks)) for view in self._evidence)),
            *_help(attempt.exercise),
        )


class LastStageView(View[Any]):
    shows = ("LastStage",)

    def draw(self) -> ViewBlock:
        last = self.subject
        return Column(
            Bars("Ops by dialect", last.ops_by_dialect),
            Code(last.text, last.unwanted_lines, tone="bad"),
        )


def _picture(view: View[Any], clicks: dict[str, Any]) -> ViewBlock | None:
    own = clicks.keys() & signature(view.draw).parameters.keys()
    return view.picture(**{name: clicks[name] for name in own})


def _without(message: str, block: ViewBlock | None) -> ViewBlock | None:
    """A fault's view opens with the message, which the attempt has already given."""
    if type(block) is not Column:
        return block
    return Column(*(each for each in block.blocks if getattr(each, "text", None) != message))


def _help(exercise: _Helped) -> list[ViewBlock]:
    return [
        Details("Hint", Text(exercise.hint)),
        Details("Solution", Text(exercise.solution_text, mono=True)),
    ]
