"""Who last wrote each position of a scratch. The passes and the view all ask this analysis.

Scatters at constant indices that feed one another form a `Scratch`. Its chain may fork, and may
hold scatters that cannot be forwarded from: those end the chain for the reads above them.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from workbench.ir.model import Op, Value
from workbench.passes.stablehlo.accesses import ScratchAccess, Writes, gather_access, scatter_access
from workbench.passes.stablehlo.constants import Constants
from workbench.passes.stablehlo.dimensions import is_static, shape_of
from workbench.passes.stablehlo.reads import Read, ReadSource, filled
from workbench.passes.stablehlo.tables import (
    LARGEST,
    Shape,
    Table,
    compact,
    joint_size,
    ravel,
    windows_of,
    zeros,
)

GATHER, SCATTER = "stablehlo.gather", "stablehlo.scatter"


@dataclass(eq=False, repr=False)
class Link:
    """The scratch at one point: its input (number 0), or one result of a scatter."""

    value: Value
    scratch: Scratch
    number: int = 0
    parent: Link | None = None
    update: Value | None = None
    writes: Writes | None = None
    obstacle: str | None = "it is the input"
    """Why reads cannot be forwarded from it. `None` if they can."""
    base: Link = field(init=False)
    """The chain's input as seen from here: the nearest link that has an obstacle."""

    @property
    def op(self) -> Op:
        assert isinstance(self.value.owner, Op)
        return self.value.owner

    @cached_property
    def carriers(self) -> dict[int, int]:
        """The dimensions that it writes from end to end alike, each with its axis of the update."""
        assert self.writes
        writes, sizes = self.writes, self.scratch.shape
        return {
            dimension: axis
            for axis, dimension in windows_of(writes.coordinates, writes.inside).items()
            if writes.shape[axis] == sizes[dimension] and writes.coordinates[dimension].min() == 0
        }

    @cached_property
    def tracked_update_shape(self) -> Shape:
        assert self.writes
        carried = {self.carriers[dimension] for dimension in self.scratch.carried}
        return tuple(1 if a in carried else size for a, size in enumerate(self.writes.shape))

    @cached_property
    def cells(self) -> tuple[Table, Table]:
        """The cells that it writes, and the place in the update that each gets."""
        assert self.writes
        shape = self.tracked_update_shape
        places = np.flatnonzero(np.broadcast_to(self.writes.inside, shape))
        return np.broadcast_to(self.scratch.cells_of(self.writes), shape).ravel()[places], places


class Scratch:
    """One table serves the whole chain: it is moved from link to link, which keeps time linear.

    A dimension that every scatter carries whole, such as the element's, is not tracked.
    """

    def __init__(self, value: Value) -> None:
        self.shape = shape_of(value)
        self.links = [Link(value, self)]
        self._at = self.links[0].base = self.links[0]
        self._overwritten: dict[Link, Table] = {}

    @cached_property
    def carried(self) -> set[int]:
        return set.intersection(*(set(link.carriers) for link in self.links[1:]))

    @cached_property
    def tracked_shape(self) -> Shape:
        return tuple(1 if d in self.carried else size for d, size in enumerate(self.shape))

    @cached_property
    def _table(self) -> Table:
        """For each cell: the number of its last writer, and the place in that one's update."""
        return np.zeros((2, math.prod(self.tracked_shape)), np.int32)

    def cells_of(self, access: ScratchAccess) -> Table:
        rank = len(access.shape)
        tracked = [
            zeros(rank) if d in self.carried else t for d, t in enumerate(access.coordinates)
        ]
        return ravel(tracked, self.tracked_shape, rank)

    def writers(self, link: Link, access: ScratchAccess) -> Table:
        """The number of the link that last wrote each position that is read."""
        self._move_to(link)
        return compact(self._table[0][self.cells_of(access)])

    def resolve(self, link: Link, access: ScratchAccess, base: Link | None = None) -> Read | None:
        """Writers up to `base` count as the chain's input. `None` if it is too much to work out."""
        base = base or link.base
        writers = compact(np.maximum(self.writers(link, access), base.number))
        numbers, choice = np.unique(writers, return_inverse=True)
        places = np.asarray(self._table[1][self.cells_of(access)])
        if len(numbers) * places.size > LARGEST:
            return None
        sources = []
        for writer in map(self.links.__getitem__, numbers):
            wanted = np.asarray(writers == writer.number)
            if writer is base:
                at = [_filled_if_tangled(table, wanted) for table in access.coordinates]
                sources.append(ReadSource(base.value, at, is_input=True))
            else:
                sources.append(self._update_source(writer, filled(places, wanted), access))
        return Read(access.shape, choice.reshape(writers.shape), sources)

    def _update_source(self, writer: Link, places: Table, access: ScratchAccess) -> ReadSource:
        assert writer.update
        coordinates = []
        for size in reversed(writer.tracked_update_shape):
            rest = places // size
            coordinates.append(compact(places - rest * size).astype(np.int64))
            places = compact(rest)
        coordinates.reverse()
        for dimension in self.carried:
            coordinates[writer.carriers[dimension]] = access.coordinates[dimension]
        return ReadSource(writer.update, coordinates)

    def _move_to(self, link: Link) -> None:
        ahead, target = [], link
        while self._at is not link:
            if self._at.number > link.number:
                self._table[:, self._at.cells[0]] = self._overwritten.pop(self._at)
                self._at = self._at.parent or self._at
            else:
                ahead.append(link)
                link = link.parent or link
        for each in reversed(ahead):
            cells, places = each.cells
            self._overwritten[each] = self._table[:, cells]
            self._table[0, cells], self._table[1, cells] = each.number, places
        self._at = target


def _filled_if_tangled(table: Table, wanted: Table) -> Table:
    """A coordinate that has no axis in common with the mask is best left as it is."""
    tangled = any(a > 1 and b > 1 for a, b in zip(table.shape, wanted.shape, strict=True))
    return filled(table, wanted) if tangled else np.asarray(table)


class LastWriters:
    """The scratches of a module. With `folded_only`, indices left as arithmetic are not seen."""

    def __init__(self, module: Op, folded_only: bool = False) -> None:
        self.ops = list(module.walk())
        self.scratches: list[Scratch] = []
        self.links: dict[Value, Link] = {}
        self.unseen: dict[Op, str] = {}
        """Why a scatter or gather was not analysed."""
        self.uses: defaultdict[Value, list[tuple[Op, int]]] = defaultdict(list)
        self._constants = Constants(module)
        self._folded_only = folded_only
        for op in self.ops:
            for index, operand in enumerate(op.operands):
                self.uses[operand].append((op, index))
            if op.name == SCATTER:
                self._add_scatter(op)
        for scratch in list(self.scratches):
            self._find_obstacles(scratch)

    def gathers(self) -> Iterator[tuple[Op, Link, ScratchAccess]]:
        """The gathers at constant indices that read a scratch, in the order of the text."""
        for op in self.ops:
            if op.name == GATHER and (access := self.access_of(op)):
                yield op, self.links[op.operands[0]], access

    def access_of(self, op: Op) -> ScratchAccess | None:
        """What a gather or a slice reads of a scratch."""
        if op.name not in (GATHER, "stablehlo.slice") or op.operands[0] not in self.links:
            return None
        if not _has_elements(op.results[0]) or 0 in op.attributes.get("slice_sizes", ()):
            return None
        if op.name == GATHER:
            if (components := self._indices(op, op.operands[1])) is None:
                return None
            access = gather_access(op, components)
        else:
            starts, steps = op.attributes["start_indices"], op.attributes["strides"]
            access = ScratchAccess.strided(shape_of(op.results[0]), starts, steps)
        carried = self.links[op.operands[0]].scratch.carried
        if joint_size([t for d, t in enumerate(access.coordinates) if d not in carried]) > LARGEST:
            self.unseen[op] = "it reads too many positions to track"
            return None
        return access

    def continues(self, op: Op, index: int) -> bool:
        """Whether that operand is the input of a further link of its chain."""
        link = self.links.get(op.results[index]) if index < len(op.results) else None
        return link is not None and link.obstacle is None

    def _indices(self, op: Op, indices: Value) -> list[Table] | None:
        components = self._constants.indices_of(op, indices)
        if components is None:
            self.unseen[op] = "its indices are not constant"
        elif self._folded_only and not self._constants.is_folded(indices):
            self.unseen[op] = "its indices are still arithmetic; run fold-constant-indices first"
            return None
        elif any(map(_is_misread, components)) and math.prod(shape_of(indices)) == len(components):
            self.unseen[op] = (
                "XLA reads its one unsigned index as negative, against the specification"
            )
            return None
        return components

    def _add_scatter(self, op: Op) -> None:
        count = len(op.results)
        if 0 in shape_of(op.operands[count]) and all(map(_has_elements, op.operands[count + 1 :])):
            self.unseen[op] = "it has no indices, and writes one whole window (as .at[:].set does)"
        elif not all(map(_has_elements, op.operands + op.results)):
            self.unseen[op] = "its shape is dynamic, empty or too large to track"
        elif any(op.operands[i].type != result.type for i, result in enumerate(op.results)):
            self.unseen[op] = "it changes the element type"
        elif (components := self._indices(op, op.operands[count])) is not None:
            writes = scatter_access(op, components)
            for index, result in enumerate(op.results):
                given, update = op.operands[index], op.operands[count + 1 + index]
                if not (parent := self.links.get(given)):
                    self.scratches.append(Scratch(given))
                    parent = self.scratches[-1].links[0]
                links = parent.scratch.links
                links.append(Link(result, parent.scratch, len(links), parent, update, writes))
                self.links[result] = links[-1]

    def _find_obstacles(self, scratch: Scratch) -> None:
        shapes = [scratch.tracked_shape, *(x.tracked_update_shape for x in scratch.links[1:])]
        if max(map(math.prod, shapes)) > LARGEST:
            self.scratches.remove(scratch)
            for link in scratch.links[1:]:
                self.unseen[self.links.pop(link.value).op] = "it has too many positions to track"
            return
        for link in scratch.links[1:]:
            assert link.parent
            link.obstacle = _obstacle(link)
            link.base = link if link.obstacle else link.parent.base


def _obstacle(link: Link) -> str | None:
    combiner, index = link.op.regions[0][0], link.value.index
    if combiner.ops[-1].operands[index] is not combiner.arguments[len(link.op.results) + index]:
        return "it combines each update with the old value"
    if link.writes and link.writes.straddles:
        return "a window is partly out of range, where the specification and XLA disagree"
    if (np.diff(np.sort(link.cells[0])) == 0).any():
        return "it writes a position twice, and which update wins is not defined"
    return None


def _is_misread(start: Table) -> bool:
    return (
        start.dtype.kind == "u"
        and start.size == 1
        and start.item() >> (8 * start.itemsize - 1) == 1
    )


def _has_elements(value: Value) -> bool:
    return is_static(value) and all(0 < size <= LARGEST for size in shape_of(value))
