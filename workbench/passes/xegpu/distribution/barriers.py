"""Where subgroups must wait for each other.

A workgroup-level program's accesses happen in order. Once distributed, that holds only within a
subgroup, so two accesses to one buffer need a barrier unless each subgroup meets its own cells.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cache
from math import inf
from typing import Any

from workbench.passes import building as build
from workbench.passes.calls import Calls
from workbench.passes.xegpu.distribution.effects import (
    Effect,
    effects_of,
    is_control_flow,
    statements,
)

_DISTRIBUTED = ("xegpu.load", "xegpu.load_nd", "xegpu.store", "xegpu.store_nd")
_PURE = (
    "arith.",
    "vector.step",
    "vector.shape_cast",
    "vector.broadcast",
    "xegpu.create_",
    "gpu.block_id",
    "memref.extract_",
    "memref.dim",
    "memref.get_global",
    "memref.subview",
    "memref.collapse_shape",
    "memref.reinterpret_cast",
    "memref.memory_space_cast",
)
_STRIDING = ("arith.addi", "arith.muli", "vector.shape_cast", "vector.broadcast")


@dataclass(frozen=True)
class _Access:
    op: Any
    effect: Effect
    cells: Hashable
    """Equal for two accesses only if each cell is one subgroup's in both. None if unknown."""

    def collides(self, other: "_Access") -> bool:
        mine, theirs = self.effect, other.effect
        same_cells = self.cells is not None and self.cells == other.cells
        return mine.buffer == theirs.buffer and (mine.writes or theirs.writes) and not same_cells


class Barriers:
    """Made before the IR changes; `needed` then says which accesses must follow a barrier."""

    def __init__(self, kernel: Any, calls: Calls) -> None:
        self._kernel = kernel
        self._numbers: dict[Any, int] = {}
        self._number_of: dict[Any, int] = {}
        self._accesses: dict[Any, list[_Access]] = {}
        for op in statements(kernel):
            if op.name.startswith(_PURE):
                key = (op.name, _attributes(op), *map(self._number, op.operands))
                for at, result in enumerate(op.results):
                    self._number_of[result] = self._intern((key, at, result.type))
            elif effects := effects_of(op, calls):
                cells = self._cells(op)
                self._accesses[op] = [_Access(op, effect, cells) for effect in effects]

    def _intern(self, key: Any) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _number(self, value: Any) -> int:
        """Equal for values that are computed alike."""
        if value in self._number_of:
            return self._number_of[value]
        return self._intern((value.type, value))

    def _cells(self, op: Any) -> Hashable:
        if op.name not in _DISTRIBUTED:
            return None
        address = list(op.operands)[0 if len(op.results) else 1 :]
        if op.name.endswith("_nd"):
            return str(build.attributes_of(op).get("const_offsets")), *map(self._number, address)
        address.pop()  # the mask
        return tuple(map(self._number, address)) if _are_distinct(address[-1]) else None

    def needed(self, private_layout: Callable[[Any], Any]) -> list[Any]:
        """`private_layout(op)` is the op's one layout if it gives each cell one owner, or None."""
        for op, accesses in self._accesses.items():
            layout = private_layout(op)
            self._accesses[op] = [
                replace(a, cells=layout and a.cells and (layout, a.cells)) for a in accesses
            ]
        waiting: dict[Any, None] = {}
        self._through(self._kernel, [], waiting)
        return list(waiting)

    def _through(self, op: Any, earlier: list[_Access], waiting: dict[Any, None]) -> list[_Access]:
        """The accesses since the last barrier, as they may stand after the op's regions."""
        after = self._each_block(op, earlier, waiting)
        branches = any(len(region.blocks) > 1 for region in op.regions)
        if branches or op.name.endswith((".for", ".while")):
            # Any block may follow any other, and then computes other offsets from the same ops.
            again = [a if a in earlier else replace(a, cells=None) for a in after]
            self._each_block(op, again, waiting)
        return after

    def _each_block(
        self, parent: Any, earlier: list[_Access], waiting: dict[Any, None]
    ) -> list[_Access]:
        after = list(earlier)
        for block in (block for region in parent.regions for block in region.blocks):
            since = list(earlier)
            for op in (view.operation for view in block.operations):
                if accesses := self._accesses.get(op):
                    if op in waiting or any(a.collides(b) for a in accesses for b in since):
                        waiting[op], since = None, []
                    since += accesses
                elif op.name == "gpu.barrier":
                    since = []
                elif is_control_flow(op):
                    since = self._through(op, since, waiting)
            after += [access for access in since if access not in after]
        return after


def _attributes(op: Any) -> frozenset[tuple[str, Any]]:
    return frozenset(build.attributes_of(op).items())


def _are_distinct(offsets: Any) -> bool:
    """Whether they are those of a strided view: a sum with a step for each axis."""
    if build.producer_name(offsets) == "xegpu.create_tdesc":
        offsets = build.producer(offsets).operands[1]

    @cache
    def steps_in(value: Any) -> float:
        name = build.producer_name(value)
        if name == "vector.step":
            return build.shape_of(value) != (1,)
        if name in _STRIDING:
            return sum(map(steps_in, filter(build.is_vector, build.producer(value).operands)))
        return 0 if build.is_splat(value) else -inf

    shape = build.shape_of(offsets) if build.is_vector(offsets) else ()
    return steps_in(offsets) >= sum(size > 1 for size in shape)
