"""The iteration space of a linalg op, a contraction or a transfer, and its map to each operand."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.explain.finding import find_ops
from workbench.explain.replay import once_each
from workbench.ir.affine import AffineMap
from workbench.ir.bindings import mlir_module
from workbench.ir.model import Op, Value
from workbench.ir.snapshot import Snapshot
from workbench.ir.syntax import split_outside_brackets
from workbench.ir.types import Shape
from workbench.lowering.op_paths import Path, native_ops, printed_ops
from workbench.lowering.stage import Stage

TRANSFERS = ("vector.transfer_read", "vector.transfer_write")
_SHOWN_OPS = 8


@dataclass(frozen=True)
class IterationLoop:
    name: str
    size: int | None
    """`None` if it is known only when the program runs."""
    kind: str
    """`parallel` or `reduction`; or `broadcast`, for an axis that a transfer only repeats along."""

    @property
    def remark(self) -> str:
        return "" if self.kind == "parallel" else f" ({self.kind})"

    def __str__(self) -> str:
        return f"{self.name} < {'?' if self.size is None else self.size}{self.remark}"


@dataclass(frozen=True)
class OperandIndexing:
    """How one operand is indexed by the loops. A transfer's is relative to where it starts."""

    operand: Value
    subscripts: tuple[str, ...]
    map: AffineMap
    is_transfer: bool = False

    @property
    def shape(self) -> Shape:
        return getattr(self.operand.type, "shape", None) or ()

    def indices(self, sizes: tuple[int, ...]) -> list[NDArray[Any]]:
        """For each axis of the operand, its index at each point of a space of that size."""
        points = list(np.indices(sizes))
        if not self.is_transfer:
            found = self.map.evaluate(points)
        else:
            lanes = _lane_axes(self.map)
            found = [points[lanes[axis]] if axis in lanes else 0 for axis in range(self.map.dims)]
        return [np.broadcast_to(index, sizes) for index in found]

    def __str__(self) -> str:
        return f"{self.operand.name}[{', '.join(self.subscripts)}]"


@dataclass(frozen=True)
class IndexedOp:
    op: Op
    loops: tuple[IterationLoop, ...]
    accesses: tuple[OperandIndexing, ...]
    mask: Value | None = None

    @property
    def title(self) -> str:
        return f"{self.op.name}, line {self.op.line}"

    @property
    def remarks(self) -> list[str]:
        said = [f"masked by {self.mask.name}"] if self.mask else []
        for access in self.accesses:
            axes = [result.value for result in access.map.results if result.kind == "dim"]
            if access.is_transfer and axes != sorted(axes):
                said.append(f"transposed by its permutation map {access.map}")
            elif not access.is_transfer and len(set(axes)) < len(access.map.results):
                said.append(f"the map of {access.operand.name} is no projected permutation")
        return said

    def __str__(self) -> str:
        lines = [
            f"{self.title}: {', '.join(map(str, self.loops)) or 'one point'}",
            "  ".join(map(str, self.accesses)),
        ]
        return "\n    ".join([*lines, *self.remarks])


@dataclass(frozen=True, repr=False)
class IterationSpace(Drawable):
    stage: Stage
    nests: tuple[IndexedOp, ...]
    left_out: int = 0

    def __repr__(self) -> str:
        more = [f"... and {self.left_out} more; ask for one by its line."] * bool(self.left_out)
        return "\n".join([*map(str, self.nests), *more])


def iteration_space(stage: Stage, op: int | str | None = None) -> IterationSpace:
    """Of the ops with that name or on that line; else of the structured ops, or the transfers."""
    module = stage.snapshot.module
    if op is None:
        ops = [each for each in module.walk() if _maps_of(stage, each)]
        ops = ops or [each for each in module.walk() if each.name in TRANSFERS]
    else:
        named = [each for each in module.walk() if each.name == op] or find_ops(module, op)
        masked = [next(each.children()) if each.name == "vector.mask" else each for each in named]
        ops = [
            each
            for each in dict.fromkeys(masked)
            if each.name in TRANSFERS or _maps_of(stage, each)
        ]
    if not ops:
        what = "This stage has no" if op is None else f"{named[0].name} is not a"
        raise WorkbenchError(f"{what} structured linalg op, vector.contract or vector transfer.")
    nests = [
        _transfer(each) if each.name in TRANSFERS else _structured(stage, each)
        for each in ops[:_SHOWN_OPS]
    ]
    return IterationSpace(stage, tuple(nests), len(ops) - len(nests))


def _maps_of(stage: Stage, op: Op) -> tuple[AffineMap, ...]:
    if maps := op.attributes.get("indexing_maps"):
        return tuple(maps)
    return _implied_maps(stage).get(op, ()) if op.name.startswith("linalg.") else ()


@once_each
def _implied_maps(stage: Stage) -> dict[Op, tuple[AffineMap, ...]]:
    """A named linalg op does not print its maps, so MLIR is asked for them."""
    found = stage.snapshot.apply(_native_maps)
    holder = f"module attributes {{workbench.maps = [{', '.join(found.values())}]}} {{}}"
    maps = Snapshot(holder.encode()).module.attributes["workbench.maps"]
    ops = printed_ops(stage.snapshot.module)
    return {ops[path]: each for path, each in zip(found, maps, strict=True) if path in ops}


def _native_maps(module: Any) -> dict[Path, str]:
    maps_of = mlir_module("dialects.linalg").get_indexing_maps
    ops = [(path, op) for path, op in native_ops(module) if op.name.startswith("linalg.")]
    return {path: str(maps) for path, op in ops if (maps := maps_of(op)) is not None}


def _structured(stage: Stage, op: Op) -> IndexedOp:
    maps = _maps_of(stage, op)
    accesses = [
        OperandIndexing(operand, _results_of(each), each)
        for operand, each in zip(op.operands, maps, strict=False)
    ]
    sizes = {
        result.value: size
        for access in accesses
        for result, size in zip(access.map.results, access.shape, strict=False)
        if result.kind == "dim" and size is not None
    }
    if "iterator_types" in op.attributes:
        kinds = [getattr(kind, "word", kind) for kind in op.attributes["iterator_types"]]
    else:
        written = re.findall(r"d(\d+)", " ".join(accesses[-1].subscripts))
        kinds = ["parallel" if str(i) in written else "reduction" for i in range(maps[0].dims)]
    loops = [IterationLoop(f"d{i}", sizes.get(i), kind) for i, kind in enumerate(kinds)]
    return IndexedOp(op, tuple(loops), tuple(accesses), _enclosing_mask(op))


def _transfer(op: Op) -> IndexedOp:
    is_read = op.name == TRANSFERS[0]
    vector, source = (op.results[0], op.operands[0]) if is_read else op.operands[:2]
    permutation = op.attributes["permutation_map"]
    lanes = _lane_axes(permutation)
    loops = [
        IterationLoop(f"v{i}", size, "parallel" if i in lanes.values() else "broadcast")
        for i, size in enumerate(getattr(vector.type, "shape", ())[: len(permutation.results)])
    ]
    subscripts = [f"v{lanes[axis]}" if axis in lanes else "0" for axis in range(permutation.dims)]
    access = OperandIndexing(source, tuple(subscripts), permutation, is_transfer=True)
    mask = next(iter(op.operand_groups()[-1]), None) or _enclosing_mask(op)
    return IndexedOp(op, tuple(loops), (access,), mask)


def _lane_axes(permutation: AffineMap) -> dict[int, int]:
    """For an axis of the source, the axis of the vector that runs along it."""
    return {each.value: i for i, each in enumerate(permutation.results) if each.kind == "dim"}


def _results_of(affine_map: AffineMap) -> tuple[str, ...]:
    return tuple(split_outside_brackets(affine_map.text.partition("-> (")[2].rpartition(")")[0]))


def _enclosing_mask(op: Op) -> Value | None:
    return op.parent.operands[0] if op.parent and op.parent.name == "vector.mask" else None
