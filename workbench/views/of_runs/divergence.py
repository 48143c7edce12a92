"""Two traces side by side: their passes, the IR of two stages, and the answers that differ."""

from collections.abc import Sequence
from functools import cached_property

from workbench.ir.changes import changes
from workbench.triage.divergence import Divergence, StagePair
from workbench.views.base import View
from workbench.views.blocks import Code, Column, Heading, Row, Table, Text, Tone, ViewBlock
from workbench.views.of_runs.side_by_side import SideBySideView


class DivergenceView(View[Divergence]):
    shows = ("Divergence",)

    def draw(
        self,
        row: int | None = None,
        output: str | None = None,
        cell: Sequence[int] | None = None,
        near: str | Sequence[int] = "",
        whole: bool = False,
    ) -> ViewBlock:
        found = self.subject
        if row is None or row not in range(len(found.pairs)):
            row = found.pairs.index(found.first_ir or found.pairs[-1])
        answers: list[ViewBlock] = []
        if found.first_answer and self._answers:
            answers = [
                Heading(f"The answers at {found.label(found.first_answer)}"),
                Text(f"Witness: {found.witness}", mono=True),
                self._answers.draw(output, None, cell, near, whole),
            ]
        return Column(
            Text(found.ir_summary, "warn" if found.first_ir else "good"),
            Text(found.answer_summary, "bad" if answers else "warn" if found.doubts else "good"),
            *(Text(doubt, "muted") for doubt in found.doubts),
            self._passes(row),
            self._ir(found.pairs[row]),
            *answers,
        )

    @cached_property
    def _answers(self) -> SideBySideView | None:
        runs = self.subject.side_by_side
        return SideBySideView(runs) if runs else None

    def _passes(self, chosen: int) -> ViewBlock:
        found, rows = self.subject, []
        tones: list[Tone] = []
        for before, pair in zip([(-1, -1), *found.pairs], found.pairs, strict=False):
            sides = zip(pair, before, (found.left, found.right), strict=True)
            names = [f"{at}  {side[at].step or 'input'}" * (at != was) for at, was, side in sides]
            firsts = {"the IR": found.first_ir, "the answer": found.first_answer}
            what = " and ".join(name for name, first in firsts.items() if first == pair)
            rows.append((*names, what))
            tones.append("bad" if pair == found.first_answer else "warn" if what else "plain")
        return Table(["Left", "Right", "First to differ"], rows, None, tones, "row", chosen)

    def _ir(self, pair: StagePair) -> ViewBlock:
        left, right = self.subject.texts(pair)
        hunks = changes(left, right)
        ours = [line + 1 for hunk in hunks for line in range(hunk.old_from, hunk.old_to)]
        theirs = [line + 1 for hunk in hunks for line in range(hunk.new_from, hunk.new_to)]
        return Column(
            Heading(f"The IR at {self.subject.label(pair)}"),
            Row(
                Column(Text("Left", "muted"), Code(left, ours, "warn")),
                Column(Text("Right", "muted"), Code(right, theirs, "warn")),
            ),
        )
