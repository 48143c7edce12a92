"""A view that points at lines of IR: in a listing of its own, or in the stepper's."""

import re
from collections.abc import Sequence
from textwrap import shorten
from typing import Self, TypeVar

from workbench.lowering.stage import Stage
from workbench.views.base import View
from workbench.views.blocks import Code, Go, Lit, Tone, ViewBlock

_Subject = TypeVar("_Subject")


def op_text(stage: Stage | None, line: int) -> str:
    """That line of the IR, without its attributes and types."""
    text = stage.snapshot.text.split("\n", line)[line - 1] if stage else ""
    return shorten(re.split(r" <?\{| : ", text[:1000])[0], 90, placeholder=" …")


class StageView(View[_Subject]):
    stepper: Sequence[Stage] = ()
    """The stages of the stepper that it is drawn in, if any."""

    def within(self, stepper: Sequence[Stage]) -> Self:
        self.stepper = stepper
        return self

    def _row(self, stage: Stage | None) -> int | None:
        return next((row for row, each in enumerate(self.stepper) if each is stage), None)

    def lit(
        self, stage: Stage | None, lines: Sequence[int], tone: Tone = "plain"
    ) -> ViewBlock | None:
        if stage is None or not lines:
            return None
        if (row := self._row(stage)) is None:
            return Code(stage.snapshot.text, lines, tone)
        return Lit({row: lines}, tone, reveal=True)

    def go(self, stage: Stage | None, line: int | None) -> Go | None:
        row = self._row(stage)
        return None if row is None or not line else Go(row, line)
