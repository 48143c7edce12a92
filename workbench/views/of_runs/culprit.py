"""The one rewrite that changed the answer; or else the changed ops that the wrong output needs."""

from workbench.triage.culprit import Culprit
from workbench.views.base import View
from workbench.views.blocks import Code, Details, Text, ViewBlock
from workbench.views.kit.diff import Diff


def culprit_block(culprit: Culprit, open: bool = True) -> ViewBlock:
    if not (rewrite := culprit.rewrite):
        ops = Code(culprit.text, culprit.lines, "bad") if culprit.lines else None
        return Details("No single rewrite is to blame", Text(culprit.explanation), ops, open=open)
    return Details(
        f"The rewrite: {rewrite.label}",
        Text(culprit.explanation + (f" ({rewrite.note})" if rewrite.note else "")),
        Diff(rewrite.before, rewrite.text),
        open=open,
    )


class CulpritView(View[Culprit]):
    shows = ("Culprit",)

    def draw(self) -> ViewBlock:
        return culprit_block(self.subject)
