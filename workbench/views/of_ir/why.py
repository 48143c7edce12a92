"""The patterns that a pass tried on the ops that it left alone."""

from collections.abc import Callable

from workbench.explain.why import NO_REASON, Why
from workbench.views.base import View
from workbench.views.blocks import Code, Column, Go, Heading, Table, Text, Tone, ViewBlock
from workbench.wording import shortened

_MOST_ROWS = 300


def why_block(why: Why, go: Callable[[int], Go | None] = lambda line: None) -> ViewBlock:
    rows: list[list[object]] = []
    lines: list[int] = []
    tones: list[Tone] = []
    for op in why.ops:
        tried = [(each.pattern, each.reason) for each in op.attempts] or [("none", op.note)]
        for index, (pattern, reason) in enumerate(tried):
            where = ["", ""] if index else [op.line, op.op]
            rows.append([*where, shortened(pattern, 80), reason or NO_REASON])
            lines.append(op.line)
            tones.append("plain" if reason else "muted")
    header = ["Line", "Op left alone", "Pattern tried", "Its reason"]
    table = Table(header, rows[:_MOST_ROWS], [go(line) for line in lines[:_MOST_ROWS]], tones)
    more = f"{len(rows) - _MOST_ROWS} more rows; ask about one op by its line."
    return Column(
        Heading(why.headline),
        table if rows else None,
        Text(more, tone="muted") if len(rows) > _MOST_ROWS else None,
        *(Text(note, tone="muted") for note in why.notes),
    )


class WhyView(View[Why]):
    shows = ("Why",)

    def draw(self) -> ViewBlock:
        why = self.subject
        lit = [op.line for op in why.ops]
        return Column(why_block(why), Code(why.text, lit, tone="warn") if lit else None)
