"""A pass's single rewrites, one diff at a time."""

from workbench.explain.rewrites import Rewrites
from workbench.views.base import View
from workbench.views.blocks import Column, Heading, Slider, Text, ViewBlock
from workbench.views.kit.diff import Diff
from workbench.wording import counted


class RewritesView(View[Rewrites]):
    shows = ("Rewrites",)

    def draw(self, rewrite: int = 0) -> ViewBlock:
        found, steps = self.subject, self.subject.steps
        heading = Heading(f"{found.step}: {counted(len(found), 'rewrite')}")
        notes = [Text(note, tone="muted") for note in found.notes]
        if not steps:
            return Column(heading, *notes)
        index = min(max(rewrite, 0), len(steps) - 1)
        step = steps[index]
        return Column(
            heading,
            Slider("rewrite", "Rewrite", len(steps), index, step.label),
            Text(step.note, tone="muted") if step.note else None,
            Diff(step.before, step.text),
            *notes,
        )
