"""An XeGPU layout on a shape: the owners of every cell."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.errors import WorkbenchError
from workbench.layouts.ownership import Level, Numbers, Owners, Ownership, read_shape
from workbench.layouts.xegpu.attribute import Attribute, SliceAttribute
from workbench.layouts.xegpu.dealing import Deal, strides_of
from workbench.layouts.xegpu.parsing import find_layout, parse_layout
from workbench.wording import counted, times

_FIELD_OF_LEVEL: dict[Level, str] = {
    "subgroup": "sg_layout",
    "instruction": "inst_data",
    "lane": "lane_layout",
}
_SHAPED_TYPE = re.compile(r"\s*![\w.]+<(?P<sizes>\d+(x\d+)*)?")


@dataclass(frozen=True, repr=False)
class Layout(Ownership):
    """An `#xegpu.layout` or `#xegpu.slice` on a shape that it fits."""

    attribute: Attribute
    shape: Numbers

    def __post_init__(self) -> None:
        if reason := self._misfit():
            raise WorkbenchError(f"{self.attribute} does not fit {times(self.shape)}: {reason}.")

    def _misfit(self) -> str | None:
        if len(self.shape) != self.attribute.rank:
            return f"the layout has rank {self.attribute.rank} and the shape {len(self.shape)}"
        if min(self.shape, default=1) < 1:
            return "every size must be at least 1"
        if len(self.shape) > 32:
            return "at most 32 axes are supported"
        grid, given = self._field("sg_layout"), self.attribute.root.given()
        for axis, (size, owners) in enumerate(zip(self.shape, grid, strict=True)):
            if "sg_data" not in given and size > 1 and size % owners:
                return (
                    f"along axis {axis}, {size} elements cannot be split evenly over {owners} "
                    "subgroups, and there is no sg_data"
                )
        held = "a subgroup's tile" if "sg_layout" in given else "the shape"
        moved = "an instruction's tile" if "inst_data" in given else held
        return (
            self._subgroups.misfit("the shape", "sg_data", "subgroup")
            or self._instructions.misfit(held, "inst_data", "instruction")
            or self._lanes.misfit(moved, "lane_data", "lane")
        )

    def _field(self, name: str) -> Numbers:
        return self.attribute.effective(name) or (1,) * len(self.shape)

    def _data(self, name: str, default: Numbers) -> Numbers:
        """An axis of size 1 is about to be broadcast, and MLIR takes its tiles to be 1 as well."""
        tile = self.attribute.effective(name) or default
        return tuple(1 if size == 1 else n for size, n in zip(self.shape, tile, strict=True))

    @cached_property
    def _subgroups(self) -> Deal:
        grid = self._field("sg_layout")
        even_split = tuple(map(operator.floordiv, self.shape, grid))
        return Deal(self.shape, self._data("sg_data", even_split), grid)

    @cached_property
    def _instructions(self) -> Deal:
        span = self._subgroups.tile
        return Deal(span, self._data("inst_data", span), (1,) * len(span))

    @cached_property
    def _lanes(self) -> Deal:
        span = self._instructions.tile
        return Deal(span, self._data("lane_data", (1,) * len(span)), self._field("lane_layout"))

    @property
    def text(self) -> str:
        return str(self.attribute)

    @property
    def axes(self) -> Numbers:
        return self.attribute.axes

    @property
    def levels(self) -> tuple[Level, ...]:
        given = self.attribute.root.given()
        return tuple(level for level, field in _FIELD_OF_LEVEL.items() if field in given)

    def tile(self, level: Level) -> Numbers:
        return self._deal(level).tile

    @property
    def rounds(self) -> int:
        """How many tiles each subgroup holds; more than one is round-robin."""
        return prod(self._subgroups.rounds)

    @property
    def round_shape(self) -> Numbers:
        """What all subgroups together cover with one tile each."""
        return tuple(map(operator.floordiv, self.shape, self._subgroups.rounds))

    def _deal(self, level: Level) -> Deal:
        if level not in _FIELD_OF_LEVEL:
            raise WorkbenchError(f"The level is subgroup, instruction or lane, not {level!r}.")
        deal: Deal = getattr(self, f"_{level}s")
        return deal

    def count(self, level: Level) -> int:
        self._deal(level)
        if level == "instruction":
            return self.rounds * prod(self._instructions.rounds)
        return self.attribute.subgroups if level == "subgroup" else self.attribute.lanes

    def sharing(self, level: Level) -> int:
        """How many owners of that level each cell has."""
        return (
            1 if level == "instruction" else self.count(level) // prod(self._deal(level).distinct)
        )

    def owners(self, level: Level) -> Owners:
        """Instructions are numbered within their subgroup, tile after tile, and lanes likewise."""
        deal = self._deal(level)
        self._check_room(4 * max(prod(self.shape), 16 * self.sharing(level)))
        cells = [np.arange(size, dtype=np.int32) for size in self.shape]
        if level == "instruction":
            return self._instruction_owners(cells)
        root, axes = self.attribute.root, self.attribute.axes
        grid = getattr(root, _FIELD_OF_LEVEL[level]) or (1,) * root.rank
        strides = strides_of(grid, root.fastest_first)
        along = tuple(
            at // tile % distinct * strides[axis]
            for at, tile, distinct, axis in zip(cells, deal.tile, deal.distinct, axes, strict=True)
        )
        periods = dict(zip(axes, deal.distinct, strict=True))
        repeats = [
            np.arange(0, grid[axis], periods.get(axis, 1), dtype=np.int32) * strides[axis]
            for axis in root.axes
            if grid[axis] > 1
        ]
        sharers = np.sort(np.ravel(sum(np.ix_(*repeats), np.int32(0))))
        return Owners(self.count(level), np.ix_(*along), sharers)

    def _instruction_owners(self, cells: list[NDArray[np.int32]]) -> Owners:
        subgroups, instructions = self._subgroups, self._instructions
        row_major = range(len(cells))[::-1]
        by_round = strides_of(subgroups.rounds, row_major)
        within = strides_of(instructions.rounds, row_major)
        per_round = prod(instructions.rounds)
        along = []
        for axis, at in enumerate(cells):
            tile = subgroups.tile[axis]
            earlier = at // (tile * subgroups.distinct[axis]) * by_round[axis] * per_round
            along.append(earlier + at % tile // instructions.tile[axis] * within[axis])
        return Owners(self.count("instruction"), np.ix_(*along), np.zeros(1, np.int32))

    def _checked(self, level: Level, owner: Any) -> int:
        if level == "lane" and level not in self.levels:
            raise WorkbenchError(f"{self.attribute} has no lane_layout, so it has no lanes.")
        return super()._checked(level, owner)

    def tile_origins(self, subgroup: int) -> list[Numbers]:
        """Where each tile of that subgroup starts, in the order that wg-to-sg emits them."""
        subgroup = self._checked("subgroup", subgroup)
        root, deal = self.attribute.root, self._subgroups
        strides = strides_of(root.sg_layout or (1,) * root.rank, root.fastest_first)
        starts = [
            range(subgroup // strides[axis] % distinct * tile, size, distinct * tile)
            for axis, size, tile, distinct in zip(
                self.attribute.axes, self.shape, deal.tile, deal.distinct, strict=True
            )
        ]
        return list(product(*starts))

    @cached_property
    def parent(self) -> Layout | None:
        """For a slice, its parent, in which each owner has one tile along the sliced axes."""
        if not isinstance(self.attribute, SliceAttribute):
            return None
        parent, kept = self.attribute.parent, iter(self.shape)
        sizes = enumerate(natural_shape(parent))
        return Layout(
            parent, tuple(n if at in self.attribute.dims else next(kept) for at, n in sizes)
        )

    def describe(self, level: Level) -> str:
        deal, count, sharing = self._deal(level), self.count(level), self.sharing(level)
        if level == "instruction":
            return f"{counted(count, level)} per subgroup, each of {times(deal.tile)}"
        rounds = prod(deal.rounds) * (self.count("instruction") if level == "lane" else 1)
        piece = "tile" if level == "subgroup" else "piece"
        line = f"{counted(count, level)}, each with {counted(rounds, piece)} of {times(deal.tile)}"
        if level == "subgroup" and rounds > 1:
            line += " (round-robin)"
        return f"{line}; {sharing} share each cell" if sharing > 1 else line


def natural_shape(attribute: Attribute) -> Numbers:
    """The smallest shape in which no owner has to share by wrap-around."""
    ones = (1,) * attribute.rank
    lanes = (attribute.effective(field) or ones for field in ("lane_layout", "lane_data"))
    tile = attribute.effective("sg_data") or attribute.effective("inst_data")
    tile = tile or tuple(map(operator.mul, *lanes))
    return tuple(map(operator.mul, attribute.effective("sg_layout") or ones, tile))


def read_layout(attribute: Any, shape: Sequence[int] | int | str | None = None) -> Layout:
    """An `#xegpu.layout` or `#xegpu.slice`, given as text, on a shape such as `(16, 16)`.

    Without a shape, it takes that of the type that holds it, or else the one in which every
    subgroup has one tile.
    """
    if not isinstance(attribute, Attribute):
        text = str(attribute)
        in_type = _SHAPED_TYPE.match(text)
        attribute = (in_type and find_layout(text)) or parse_layout(text)
        if shape is None and in_type:
            shape = in_type["sizes"]
    return Layout(attribute, natural_shape(attribute) if shape is None else read_shape(shape))
