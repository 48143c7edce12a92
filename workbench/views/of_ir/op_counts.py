"""A stage's op counts, beside those of the stage before."""

from workbench.explain.op_counts import OpCounts
from workbench.explain.op_meaning import meaning_of
from workbench.views.base import View
from workbench.views.blocks import Column, Table, Text, ViewBlock
from workbench.wording import shortened


def counts_block(counts: OpCounts) -> ViewBlock:
    change = counts.change
    names = sorted({*counts, *change}, key=lambda name: (name not in change, name))
    rows = [
        [
            name,
            counts[name],
            f"{change[name]:+}" if name in change else "",
            shortened(meaning_of(name) or "", 90),
        ]
        for name in names
    ]
    return Column(Text(counts.summary), Table(["Op", "Count", "Change", "Meaning"], rows))


class OpCountsView(View[OpCounts]):
    shows = ("OpCounts",)

    def draw(self) -> ViewBlock:
        return counts_block(self.subject)
