"""A layout as a grid of its owners, beside its parents, with its text open to editing."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.layouts import Level, Owners, Ownership, layout
from workbench.views.base import View
from workbench.views.blocks import Choice, Column, Field, Row, Text, ViewBlock
from workbench.views.grid import Grid, Layer, Mark
from workbench.wording import times

_MOST_CELLS = 2**24
_MOST_OWNERS = 2**18
_MOST_LISTED_SUBGROUPS = 256


class LayoutView(View[Ownership]):
    shows = ("Ownership",)

    def draw(
        self,
        attribute: str | None = None,
        shape: Any = None,
        level: Level | None = None,
        subgroup: int | None = None,
    ) -> ViewBlock:
        return explorer(
            self.subject.text if attribute is None else attribute,
            self.subject.shape if shape is None else shape,
            level,
            subgroup,
        )

    def picture(self, **options: Any) -> ViewBlock | None:
        """Every level, unless one is asked for."""
        levels: Sequence[Any] = [options["level"]] if options.get("level") else self.subject.levels
        return Row(*(self.draw(**options | {"level": level}) for level in levels))


def explorer(
    attribute: str,
    shape: Sequence[int] | str | None,
    level: Level | None,
    subgroup: int | None,
    height: int = 380,
    absence: str = "",
) -> ViewBlock:
    """With no shape, the one in which every subgroup has one tile."""
    shape_text = shape if isinstance(shape, str) else "x".join(map(str, shape or ()))
    example = "#xegpu.layout<sg_layout = [4, 2], sg_data = [2, 8]>"
    fields = [
        Field("attribute", "Layout", attribute, example, wide=True),
        Field("shape", "Shape", shape_text, "its own"),
    ]
    if not attribute.strip():
        invitation = f"{absence} Type a layout, or click one in the IR.".strip()
        return Column(Row(*fields), Text(invitation, "muted"))
    try:
        drawn = layout(attribute, shape if shape != "" else None)
        level = level if level in drawn.levels else (*drawn.levels, "subgroup")[0]
        count = drawn.count("subgroup") if "subgroup" in drawn.levels else 1
        if subgroup is not None and not ("subgroup" in drawn.levels and 0 <= subgroup < count):
            subgroup = None
        grids = [
            owners_grid(each, _title(each, drawn), level, height, subgroup)
            for each in _with_parents(drawn)
        ]
    except WorkbenchError as refusal:
        return Column(Row(*fields), Text(refusal.message, "bad", mono=True))
    subgroups: dict[int | None, str] = {None: "all"}
    subgroups |= {n: str(n) for n in range(min(count, _MOST_LISTED_SUBGROUPS))}
    is_inner, label = level != "subgroup" and count > 1, drawn.noun("subgroup").capitalize()
    controls = Row(
        level_choice(drawn, level),
        Choice("subgroup", label, subgroups, subgroup) if is_inner else None,
        Text(drawn.describe(level), "muted"),
    )
    return Column(Row(*fields), controls, Row(*grids))


def level_choice(drawn: Ownership, level: Level) -> Choice | None:
    names = {each: drawn.noun(each) for each in drawn.levels}
    return Choice("level", "Level", names, level) if len(names) > 1 else None


def _with_parents(drawn: Ownership) -> list[Ownership]:
    """It, and for a slice its parent and the layout that all was sliced from."""
    chain = [drawn]
    while parent := chain[-1].parent:
        chain.append(parent)
    return chain[:2] + chain[2:][-1:]


def _title(drawn: Ownership, first: Ownership) -> str:
    if drawn is first:
        return "Slice" if drawn.parent else "Layout"
    return "Its parent" if drawn == first.parent else "The layout that it is sliced from"


def owners_grid(
    drawn: Ownership, title: str, level: Level, height: int, subgroup: int | None = None
) -> Grid:
    """The owners at one level. Hovering over a cell names those of every level."""
    if np.prod(drawn.shape, dtype=float) > _MOST_CELLS or (
        max(map(drawn.count, {level, *drawn.levels})) > _MOST_OWNERS
    ):
        raise WorkbenchError(
            f"{times(drawn.shape)} is too large to draw: the limits are {_MOST_CELLS} cells and "
            f"{_MOST_OWNERS} owners."
        )
    owners = {each: drawn.owners(each) for each in (level, *drawn.levels)}
    members = {each: _members(found) for each, found in owners.items()}
    details = {each: _details(drawn.noun(each), found) for each, found in members.items()}
    coloured: Level = "bank" if level == "offset" else level  # no two offsets are alike
    marks = []
    if subgroup is not None:
        name = f"{drawn.noun('subgroup')} {subgroup}"
        marks = [Mark(drawn.mask(subgroup=subgroup), name, "spot")]
    return Grid(
        owners[level].first,
        f"{title}: {drawn.noun(level)}s on {times(drawn.shape)}",
        axes=[f"dim {axis}" for axis in drawn.axes],
        legend=drawn.noun(coloured),
        scale="categories",
        colours=None if coloured == level else owners[coloured].first,
        names=[owners_text(ids) for ids in members[coloured]],
        details=details[coloured],
        layers=[Layer(owners[each].first, details[each]) for each in owners if each != coloured],
        members=members[coloured],
        member_name=drawn.noun(coloured),
        marks=marks,
        link="layout",
        height=height,
    )


def _members(owners: Owners) -> list[list[int]]:
    """By the lowest owner of a cell, all its owners."""
    members: list[list[int]] = [[] for _ in range(owners.count)]
    distinct = [sorted(set(term.ravel().tolist())) for term in owners.terms]
    for first in np.ravel(sum(np.ix_(*distinct), np.int32(0))).tolist():
        members[first] = owners.beside(first)
    return members


def _details(noun: str, members: list[list[int]]) -> list[str]:
    return [f"{noun}{'s' * (len(ids) > 1)} {owners_text(ids, ', ')}" for ids in members]


def owners_text(ids: Sequence[int], comma: str = ",") -> str:
    """All of them, in short: `0–5,12–17`, or `0,6,…,42` for an even series."""
    runs = [[i for _, i in run] for _, run in groupby(enumerate(ids), lambda p: p[1] - p[0])]
    if len(runs) > 4 and len(runs) == len(ids) and len(set(np.diff(ids))) == 1:
        return comma.join(map(str, (ids[0], ids[1], "…", ids[-1])))
    return comma.join(
        f"{run[0]}–{run[-1]}" if len(run) > 2 else comma.join(map(str, run)) for run in runs
    )
