"""Judges a layout by who holds each cell, so that every spelling of it passes."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.course.exercises.base import Wrong
from workbench.course.exercises.judges import Judge
from workbench.layouts import Level, Owners, Ownership, layout
from workbench.views.grid import Mark
from workbench.views.of_ir.layout import owners_grid
from workbench.views.of_runs.array import Array
from workbench.wording import listed

_FIELDS = {"subgroup": "sg_layout and sg_data", "lane": "lane_layout and lane_data"}
_HEIGHT = 380
_MOST_NAMED = 8
_MOST_MARKED = 128
"""In a picture of more cells, a mark on each wrong one would hide its owner."""


def lays_out(target: str, shape: tuple[int, ...], level: Level = "subgroup") -> Judge:
    """The answer is a layout that gives each cell the same owners as `target`, however spelled."""

    def judge(answer: Any) -> str:
        wanted = layout(target, shape)
        given = layout(answer.text if isinstance(answer, Ownership) else answer, shape)
        if level not in given.levels:
            raise Wrong(f"your layout says nothing of {level}s. It needs {_FIELDS[level]}.")
        # Each cell is labelled with all of its owners, so that sharing shows.
        yours = owners_grid(given, "Yours", level, _HEIGHT)
        ours, theirs = wanted.owners(level), given.owners(level)
        if not (wrong := _differing_cells(ours, theirs)).any():
            return f"every cell has the wanted {level}s."
        cell = np.argwhere(wrong)[0].tolist()
        said = (
            f"cell {cell} should belong to {_named(level, ours.of(cell))}, "
            f"and you give it to {_named(level, theirs.of(cell))}."
        )
        if len(theirs.sharers) > len(ours.sharers) and not given.parent:
            said += f" You have more {level}s than pieces for them, so they share."
        mark = Mark(wrong, "differs")
        if wrong.all() or wrong.size > _MOST_MARKED:
            named = np.zeros_like(wrong)
            named[tuple(cell)] = True
            mark = Mark(named, "first difference")
        raise Wrong(
            said,
            Array(replace(yours, marks=[mark])),
            Array(owners_grid(wanted, "Wanted", level, _HEIGHT)),
        )

    return judge


def _differing_cells(ours: Owners, theirs: Owners) -> NDArray[np.bool_]:
    differs = np.vectorize(lambda our, their: ours.beside(our) != theirs.beside(their))
    return np.asarray(differs(ours.first, theirs.first))


def _named(level: Level, owners: list[int]) -> str:
    if len(owners) > _MOST_NAMED:
        return f"{len(owners):,} {level}s at once"
    return f"{level}{'s' * (len(owners) > 1)} {listed(list(map(str, owners)))}"
