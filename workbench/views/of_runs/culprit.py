"""The one rewrite that changed the answer; or else the changed ops that the wrong output needs."""

from workbench.triage.culprit import Culprit
from workbench.views.base import View
from workbench.views.blocks import Code, Column, Heading, Text, ViewBlock
from workbench.views.kit.diff import Diff


def culprit_block(culprit: Culprit) -> ViewBlock:
    if not (rewrite := culprit.rewrite):
        ops = Code(culprit.text, culprit.lines, "bad") if culprit.lines else None
        return Column(Heading("No single rewrite is to blame"), Text(culprit.explanation), ops)
    return Column(
        Heading(f"The rewrite: {rewrite.label}"),
        Text(culprit.explanation + (f" ({rewrite.note})" if rewrite.note else "")),
        Diff(rewrite.before, rewrite.text),
    )


class CulpritView(View[Culprit]):
    shows = ("Culprit",)

    def draw(self) -> ViewBlock:
        return culprit_block(self.subject)
