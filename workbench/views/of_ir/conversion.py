"""A change of layout: both sides, and how far each element travels."""

from workbench.errors import WorkbenchError
from workbench.layouts import Level, layout
from workbench.layouts.conversion import MOVES, Conversion, convert_layout
from workbench.layouts.family import Written
from workbench.views.base import View
from workbench.views.blocks import Column, Row, Text, ViewBlock
from workbench.views.grid import Grid, Mark
from workbench.views.of_ir.layout import level_choice, owners_grid

_NAMES = ("lane", "warp", "shared")


class ConversionView(View[Conversion]):
    shows = ("Conversion",)

    def draw(self, level: Level | None = None) -> ViewBlock:
        return _draw(self.subject, level, height=300)


def conversion_between(
    source: Written, target: Written, level: Level | None, height: int
) -> ViewBlock:
    try:
        return _draw(convert_layout(layout(*source), layout(*target)), level, height)
    except WorkbenchError as refusal:
        return Text(refusal.message, "bad", mono=True)


def _draw(conversion: Conversion, level: Level | None, height: int) -> ViewBlock:
    source, moves = conversion.source, conversion.moves
    if level not in source.levels:
        level = "subgroup" if moves.max() == len(MOVES) - 1 else "lane"
    sides = {"From": source, "To": conversion.target}
    grids = [owners_grid(side, title, level, height) for title, side in sides.items()]
    travel = Grid(
        moves,
        "How far each element travels",
        legend="reach",
        scale="categories",
        names=_NAMES,
        details=[f"one of those that {move}" for move in MOVES],
        marks=[Mark(moves == 1, MOVES[1], "hatch")] if 0 < (moves == 1).mean() < 1 else [],
        link="layout",
        height=height,
    )
    return Column(
        Row(level_choice(source, level), Text(conversion.summary)),
        Row(*grids, travel),
        *(Text(f"{title} {side.text}", "muted", mono=True) for title, side in sides.items()),
    )
