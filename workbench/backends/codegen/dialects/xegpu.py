"""`xegpu`, at all three levels.

Layouts only say who computes what and cannot change a value, so above lane level none is read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from workbench.backends.codegen.dialects.gpu import of_lanes
from workbench.backends.codegen.dialects.lane_tables import matrix_position
from workbench.backends.codegen.dialects.memref import shape_of
from workbench.backends.codegen.emit import POINTER, Index, Scalar, cast, compare, constant, scalar
from workbench.backends.codegen.flow import Point
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.moves import addresses, apart_from, element, gather, masked, scatter
from workbench.backends.codegen.numbers import combine, convert, wide_type
from workbench.backends.codegen.pointers import advance
from workbench.backends.codegen.reduce import converted, factor, matrix_product, reduced
from workbench.backends.codegen.target import machine
from workbench.backends.codegen.tiles import (
    StridedView,
    Tile,
    Unlowerable,
    as_tile,
    count_of,
    derived,
    held_as,
    splat,
)
from workbench.backends.launcher.cuda import UNSUPPORTED
from workbench.ir.model import Op
from workbench.ir.types import Type, VectorType, dtype_of, element_of
from workbench.ir.xegpu_types import tensor_desc_type

NEWER_FORM = "this form is newer than MLIR 22, and only the interpreter runs it"


@dataclass(frozen=True)
class ElementAddresses:
    """The address of each element, and which of them take part."""

    places: Tile
    base: StridedView
    mask: Tile | None = None

    def mapped(self, change: Any) -> "ElementAddresses":
        return replace(self, places=change(self.places), mask=self.mask and change(self.mask))

    def load(self, type_: Type) -> Tile | Scalar:
        held = held_as(type_)
        tile = masked(
            gather(self.places, self.base.root, held), self.mask, splat(constant(0, held), ())
        )
        return (
            tile.reshaped(type_.shape)
            if isinstance(type_, VectorType)
            else element(tile.reshaped(()), ())
        )

    def store(self, op: Op, value: Tile | Scalar) -> None:
        here, root = machine(), self.base.root
        tile = apart_from(as_tile(value).reshaped(self.places.shape), root)
        access = self.mapped(lambda part: apart_from(part, root))
        # Lanes that were distributed from one subgroup still count on moving as one.
        together = is_per_lane() and here.position.geometry.launch.lockstep
        together = together and not any(outer.name == "scf.if" for outer in op.ancestors())
        if together:
            here.subgroup_barrier()
        scatter(tile, access.places, root, access.mask)
        if together:
            here.subgroup_barrier()


def is_per_lane() -> bool:
    return machine().in_kernel and machine().position.geometry.launch.level == "lane"


def start_of(source: StridedView | Scalar) -> Scalar:
    if isinstance(source, StridedView):
        return advance(source.pointer, source.offset, source.type)
    return cast("inttoptr", convert(source, "i64", signed=False), POINTER)


def offsets_of(frame: Frame, op: Op, dynamic: Sequence[Scalar]) -> list[Index]:
    return frame.mixed(op.attributes.get("const_offsets", ()), dynamic)


@lowers("xegpu.prefetch", "xegpu.prefetch_nd", "xegpu.alloc_nbarrier")
def hint(*_: Any) -> None:
    pass


@lowers("xegpu.init_nbarrier")
def init_named_barrier(frame: Frame, op: Op, number: Scalar, participants: Scalar) -> Scalar:
    return convert(participants, "i64", signed=False)


@lowers("xegpu.nbarrier_arrive", "xegpu.nbarrier_wait", writes=["memory"])
def named_barrier(frame: Frame, op: Op, participants: Scalar) -> None:
    """Waiting on arrival is stricter than asked, and right when every subgroup takes part."""
    here = machine()
    if op.name.endswith("arrive"):
        is_partial = compare("ne", participants, here.position.geometry.subgroups)
        here.fail_if(
            is_partial, UNSUPPORTED, "A named barrier for only some subgroups is not supported."
        )
        here.barrier(in_step=False)


@lowers("xegpu.fence", writes=["memory"])
def fence(frame: Frame, op: Op) -> None:
    machine().fence()


@lowers("xegpu.convert_layout")
def convert_layout(frame: Frame, op: Op, value: Tile) -> Tile:
    return value


@lowers("xegpu.dpas")
def dpas(frame: Frame, op: Op, left: Tile, right: Tile, initial: Tile | None = None) -> Tile:
    type_ = op.results[0].type
    if len(shape := shape_of(type_)) > 2:
        raise Unlowerable(NEWER_FORM)
    signed = [not getattr(element_of(value.type), "unsigned", False) for value in op.operands]
    initial = initial or splat(constant(0, held_as(type_)), shape)
    if len(shape) == 1:
        return _dpas_of_one_lane(op, left, right, initial, signed)
    left = left.reshaped([shape[0], count_of(left.shape[1:])])
    if len(right.shape) == 3:
        right = right.transposed([0, 2, 1]).reshaped([left.shape[1], shape[1]])
    return matrix_product(left, right, initial, signed)


def _dpas_of_one_lane(
    op: Op, left: Tile, right: Tile, initial: Tile, signed: Sequence[bool]
) -> Tile:
    """A lane has one column of B and of the result, and at least 16 bits of each row of A."""
    values: list[Any] = [*op.results, *op.operands[:2]]
    (rows,), (share,), (depth,) = (value.type.shape for value in values)
    width, wide = rows * depth // share, wide_type(initial.type)
    shares, column = of_lanes(converted(left, wide, signed[0])), factor(right, wide, signed[1])
    message = f"xegpu.dpas needs a subgroup of {width} lanes."
    machine().fail_if(compare("ne", shares.shape[0], width), "undefined", message)
    is_bytes = dtype_of(op.operands[0].type).itemsize == 1
    run = 2 if is_bytes and depth % (2 * width) == 0 else 1
    across = min(width, depth // run)
    down = width // across
    pieces = shares.moved([width, share], tuple).reshaped(
        [down, across, rows // down, depth // (run * across), run]
    )
    matrix = pieces.transposed([2, 0, 3, 1, 4]).reshaped([rows, depth])

    def term(point: Point) -> Scalar:
        return combine("mul", matrix.at(point), column.at(point[1:]))

    return reduced("add", initial, derived([rows, depth], wide, term, matrix, column), by_rows=True)


@lowers("xegpu.create_mem_desc")
def create_mem_desc(frame: Frame, op: Op, source: StridedView) -> Scalar:
    return start_of(source)


def _matrix(
    pointer: Scalar, type_: Type, start: Sequence[Index], op: Op, moved: Type
) -> ElementAddresses:
    described, shape = tensor_desc_type(type_), getattr(moved, "shape", ()) or (1,)
    base = StridedView(pointer, held_as(described.element), (), (1,))

    def offset(point: Point) -> list[Scalar]:
        steps = list(point)
        if "subgroup_block_io" in op.attributes and is_per_lane():  # lanes take turns along a run
            position = machine().position
            steps[-1] = steps[-1] * position.geometry.launch.lanes + position.lane
        if len(steps) < len(start):  # a run that is contiguous in memory
            return [sum(steps, start=scalar(matrix_position(described, start)))]
        return [matrix_position(described, [a + b for a, b in zip(steps, start, strict=True)])]

    return ElementAddresses(addresses(base, shape, offset), base)


@lowers("xegpu.load_matrix")
def load_matrix(frame: Frame, op: Op, pointer: Scalar, *dynamic: Scalar) -> Tile | Scalar:
    type_ = op.results[0].type
    return _matrix(pointer, op.operands[0].type, offsets_of(frame, op, dynamic), op, type_).load(
        type_
    )


@lowers("xegpu.store_matrix", writes=["memory"])
def store_matrix(
    frame: Frame, op: Op, value: Tile | Scalar, pointer: Scalar, *dynamic: Scalar
) -> None:
    _matrix(
        pointer, op.operands[1].type, offsets_of(frame, op, dynamic), op, op.operands[0].type
    ).store(op, value)
