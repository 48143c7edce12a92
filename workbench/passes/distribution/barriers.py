"""Where subgroups must wait for each other.

A workgroup-level program's accesses happen in order. Once distributed, that holds only within a
subgroup, so two accesses to one buffer need a barrier unless each subgroup meets its own cells.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from workbench.ir.bindings import ir
from workbench.passes import building as build
from workbench.passes.distribution.rules import is_descriptor

_READS = ("xegpu.load", "xegpu.load_nd", "memref.load", "vector.load", "vector.transfer_read")
_WRITES = ("xegpu.store", "xegpu.store_nd", "memref.store", "vector.store", "vector.transfer_write")
_PURE = ("arith.", "vector.step", "vector.shape_cast", "vector.broadcast", "xegpu.create_", "gpu.")
_VIEWS = re.compile(r"memref\.(extract_|dim|transpose|assume_alignment|\w*(cast|shape|view)$)")
_HARMLESS = ("scf.", "cf.", "func.return", "xegpu.prefetch", "memref.prefetch")


@dataclass(frozen=True)
class _Access:
    op: Any
    buffer: Any
    writes: bool
    cells: Any
    """Equal for two accesses only if each cell is one subgroup's in both. None if unknown."""

    def collides(self, other: "_Access") -> bool:
        same_cells = self.cells is not None and self.cells == other.cells
        return self.buffer == other.buffer and (self.writes or other.writes) and not same_cells


class Barriers:
    """Made before the IR changes; `needed` then says which accesses must follow a barrier."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._numbers: dict[Any, int] = {}
        self._number_of: dict[Any, int] = {}
        self._accesses: dict[Any, list[_Access]] = {}
        for op in build.nested_ops(kernel):
            if len(op.results) and _is_pure(op):
                attributes = tuple(sorted(build.attributes_of(op).items(), key=lambda i: i[0]))
                key = (op.name, attributes, *map(self._number, op.operands))
                for at, result in enumerate(op.results):
                    self._number_of[result] = self._intern((key, at, result.type))
            elif op.name in _READS + _WRITES:
                self._accesses[op] = [self._access(op)]
            elif not (op.name.startswith(_HARMLESS) or _is_pure(op)):
                buffers = [allocation_behind(memref) for memref in memrefs_of(op)]
                if buffers:
                    self._accesses[op] = [_Access(op, buffer, True, None) for buffer in buffers]

    def _intern(self, key: Any) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def _number(self, value: Any) -> int:
        """Equal for values that are computed alike."""
        return (
            self._number_of[value]
            if value in self._number_of
            else self._intern((value.type, value))
        )

    def _access(self, op: Any) -> _Access:
        writes = op.name in _WRITES
        address = list(op.operands)[writes:]
        if op.name in ("xegpu.load", "xegpu.store"):
            address.pop()  # the mask
        static = build.attributes_of(op).get("const_offsets")
        return _Access(
            op, allocation_behind(address[0]), writes, (str(static), *map(self._number, address))
        )

    def needed(self, private_layout: Callable[[Any], Any]) -> list[Any]:
        """`private_layout(op)` is the op's one layout if it gives each cell one owner, or None."""
        for op, accesses in self._accesses.items():
            layout = private_layout(op)
            self._accesses[op] = [replace(a, cells=layout and (layout, a.cells)) for a in accesses]
        waiting: dict[Any, None] = {}
        self._walk(self._kernel, [], waiting)
        return list(waiting)

    def _walk(self, parent: Any, earlier: list[_Access], waiting: dict[Any, None]) -> list[_Access]:
        """The accesses since the last barrier, as they may stand after `parent`'s regions."""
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
                elif len(op.regions):
                    inside = self._walk(op, since, waiting)
                    if op.name.endswith((".for", ".while")):
                        # The next iteration computes other offsets from the same ops.
                        again = [replace(a, cells=None) if a not in since else a for a in inside]
                        self._walk(op, again, waiting)
                    since = inside
            after += [access for access in since if access not in after]
        return after


def memrefs_of(op: Any) -> list[Any]:
    return [v for v in op.operands if isinstance(v.type, ir.MemRefType | ir.UnrankedMemRefType)]


def _is_pure(op: Any) -> bool:
    return bool(op.name.startswith(_PURE) or _VIEWS.match(op.name))


def allocation_behind(value: Any) -> Any:
    """The memref or pointer argument, or allocation, behind a view, address or descriptor."""
    while (op := build.producer(value)) is not None and len(op.operands):
        if not (_is_pure(op) or is_descriptor(value)) or isinstance(
            op.operands[0].type, ir.VectorType
        ):
            break
        value = op.operands[0]
    return str(op.attributes["name"]) if op and op.name == "memref.get_global" else value
