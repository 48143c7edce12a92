"""What a pane of the stepper is, and the selection that all panes share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from workbench.ir.model import Op, Value
from workbench.views.blocks import Column, Go, Text, Tone, ViewBlock
from workbench.views.kit.value_names import value_named
from workbench.views.stepper.session import Session
from workbench.views.stepper.subjects import ShownProgram


@dataclass(frozen=True)
class Selection:
    stage: int
    program: ShownProgram
    line: int | None = None
    column: int | None = None
    """From 0."""
    word: str | None = None
    """The token that was clicked or is under the pointer."""
    value: str | None = None
    failed: bool = False
    """Whether the pass that failed is selected; `stage` is then the one that it was given."""

    @cached_property
    def text(self) -> str:
        """Of the line."""
        return "".join(self.program.text.split("\n")[self.line - 1 :][:1]) if self.line else ""

    @cached_property
    def op(self) -> Op | None:
        """The outermost op that starts on the line."""
        ops = self.program.module.walk() if self.line else ()
        return next((op for op in ops if op.line == self.line), None)

    @cached_property
    def ssa(self) -> Value | None:
        """What `value` names as seen from the line."""
        return value_named(self.program.module, self.value, self.line or 0) if self.value else None


@dataclass(frozen=True)
class ShownSubstage:
    """A state of the IR inside one pass."""

    label: str
    text: str
    note: str = ""
    tone: Tone = "plain"
    lit: Sequence[int] = ()
    detail: ViewBlock | None = None
    """Shown above the IR while this sub-stage is selected."""


class Pane:
    title: ClassVar[str | None] = None
    """Its tab; with none, it only gives hover text or sub-stages."""
    order: ClassVar[int] = 50
    unfolded: ClassVar[bool] = False
    """Whether its sub-stages show without being asked for."""
    keeps_clicks: ClassVar[bool] = False
    """Whether it stays open on a click that another pane claims."""
    is_repeatable: ClassVar[bool] = False
    """Whether it draws the same on every run, with no times, and so joins the text form."""
    fleeting: ClassVar[tuple[str, ...]] = ()
    """The controls that go back to their defaults when the selection moves."""
    until_click: ClassVar[tuple[str, ...]] = ()
    """The controls that outlast a step to another stage, but not a click in the IR."""
    follows_selection: ClassVar[bool] = True
    """If not, it is always given the first stage, with nothing selected."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def applies(self) -> bool:
        return True

    def _draw(self, at: Selection) -> ViewBlock:
        return Column()

    # Loosely typed, since each pane takes its own controls as keywords.
    draw: Callable[..., ViewBlock] = _draw

    def witness_note(self, entry: str | None) -> ViewBlock | None:
        """For a pane that runs that function: says so if it runs on the check's witness."""
        if self.session.given.args or not self.session.is_on_witness(entry):
            return None
        return Text("On the input that the check found", "muted", go=Go(pane="Verdict"))

    def claims(self, at: Selection) -> bool:
        """Whether a click there should open this pane."""
        return False

    def saved(self, stage: int) -> Iterable[Selection]:
        """The selections of that stage whose drawings every offline page should hold."""
        return ()

    def hover(self, at: Selection) -> str | None:
        return None

    def unfolds(self, stage: int) -> str | None:
        """What the sub-stages of the pass that made that stage are called, if it has any."""
        return None

    def substages(self, stage: int) -> Sequence[ShownSubstage]:
        return ()
