"""Rules for vector accesses in which each lane may be left out or have an address of its own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from workbench.interpreter.dialects.llvm.memory import space_claimed
from workbench.interpreter.dialects.vector.memory import Transfer
from workbench.interpreter.fast.wasm import elements
from workbench.interpreter.fast.wasm.arrays import ArrayView, Point, sizes_of
from workbench.interpreter.fast.wasm.code import Expr, Unsuited, any_of, compare, negate, number
from workbench.interpreter.fast.wasm.emitter import Emitter, rule
from workbench.interpreter.fast.wasm.rules.access import (
    Source,
    element_at,
    pointee,
    read,
    source_of,
    write,
)
from workbench.interpreter.fast.wasm.rules.arithmetic import Masks
from workbench.interpreter.fast.wasm.rules.formulas import product
from workbench.interpreter.fast.wasm.rules.tensors import take_tensor
from workbench.interpreter.fast.wasm.rules.views import guard_alignment
from workbench.interpreter.fast.wasm.values import Held, Lanes, form_of
from workbench.ir.model import Op
from workbench.ir.types import VectorType

_OWN_ADDRESS = Expr("")
"""As an anchor, it says that each lane may point into another buffer."""
Lane = Callable[[Point], tuple[Expr, str, str]]
"""Gives a lane's address, the condition that it is left out, and that it is out of bounds."""


def _each_lane(
    e: Emitter, source: Source, lane: Lane, mask: ArrayView | None, vector: Lanes, writes: bool
) -> None:
    """Reads into the vector, or writes it once every lane has passed its checks."""
    code, array, sizes = e.code, e.arrays.array(vector), sizes_of(vector)
    for moves in (False, True) if writes else (True,):
        with e.arrays.kernel(sizes), e.arrays.nest(sizes) as point:
            address, is_clipped, is_outside = lane(point)
            is_on = elements.load(code, mask.at(point), mask.type) if mask else number(1)
            code.guard(is_on.note)
            with code.when(negate(any_of(compare("eq", is_on, 0), is_clipped))):
                code.guard(is_outside)
                element = replace(source.array, address=address)
                owner = (
                    source if source.anchor is not _OWN_ADDRESS else replace(source, anchor=address)
                )
                if not writes:
                    value = e.arrays.scalar(read(e, owner, element, vector.type))
                    elements.store(code, array.at(point), value)
                elif moves:
                    write(e, owner, element, elements.load(code, array.at(point), vector.type))
                else:
                    owner.block(e, element, [], writes)


@contextmanager
def _unless_whole(
    e: Emitter,
    source: Source,
    block: ArrayView,
    mask: ArrayView | None,
    vector: Lanes,
    writes: bool,
    is_outside: str = "",
) -> Iterator[None]:
    """Moves the vector as one block if no lane is left out. Otherwise runs the code inside."""
    code, array, sizes = e.code, e.arrays.array(vector), sizes_of(vector)
    with code.block() as done:
        with code.attempt(done), e.arrays.kernel(sizes):
            code.guard(is_outside)
            if mask:
                e.arrays.guard_all_true(mask, sizes)
            ends = (array, source.block(e, block, sizes, writes))
            target, origin = ends[::-1] if writes else ends
            e.arrays.copy_in_kernel(target, origin, sizes, is_read=not writes)
        yield


def _filled(e: Emitter, op: Op, filling: Held) -> Lanes:
    form, lanes = form_of(op.results[0].type), e.arrays.lanes(filling)
    everywhere = replace(lanes, addresses=np.broadcast_to(lanes.addresses, form.shape))
    return e.arrays.gather(everywhere, e.frame.lanes(form.shape, form.element))


@rule("vector.transfer_read", "vector.transfer_write")
def transfer(e: Emitter, op: Op) -> Held | None:
    writes, groups = op.name.endswith("write"), op.operand_groups()
    whole, vector = (op.operands[1], op.operands[0]) if writes else (op.operands[0], op.results[0])
    plan = Transfer(e.compiler.sites[op], whole.type, vector.type)
    if plan.cell or whole.type.element != vector.type.element:  # type: ignore[attr-defined]
        raise Unsuited
    start = e.indices(groups[2 if writes else 1])
    target = take_tensor(e, whole, op) if op.results and writes else None
    source = source_of(e, target or whole)
    given = e[groups[3][0]] if groups[3] else e.state(Masks).get(op.parent)
    block = source.part(start, plan.dims)

    def outside(point: Point, is_clipped: bool) -> str:
        moved = dict(zip(plan.dims, point, strict=True))
        dims = (dim for dim in range(plan.rank) if (dim in plan.clip) == is_clipped)
        return any_of(*(compare("ge_u", start[d] + moved.get(d, 0), source.sizes[d]) for d in dims))

    corners = [[number(n - 1 if is_last else 0) for n in plan.shape] for is_last in (0, 1)]
    if given is None and not plan.clip:
        e.code.guard(*(outside(corner, False) for corner in corners))
        if not writes:
            return read(e, source, block, vector.type)
        write(e, source, block, e[vector])
        return target
    axes = [plan.used.index(dim) if dim in plan.used else None for dim in plan.dims]
    mask = e.arrays.array(given).along(axes) if given else None
    lanes = e.arrays.lanes(e[vector]) if writes else _filled(e, op, e[groups[2][0]])
    lane: Lane = lambda at: (block.at(at), outside(at, True), outside(at, False))  # noqa: E731
    is_cut = any_of(*(outside(corner, way) for corner in corners for way in (False, True)))
    with _unless_whole(e, source, block, mask, lanes, writes, is_cut):
        _each_lane(e, source, lane, mask, lanes, writes)
    return target if writes else lanes


@rule("vector.maskedload", "vector.maskedstore")
def masked_access(e: Emitter, op: Op) -> Held | None:
    memref, *indices, mask, vector = op.operands
    source = source_of(e, memref)
    block = element_at(e, op, source, indices, vector.type)
    lanes = _filled(e, op, e[vector]) if op.results else e[vector]
    _adjacent_lanes(e, source, block, e[mask], lanes, not op.results)
    return lanes if op.results else None


def _adjacent_lanes(
    e: Emitter, source: Source, block: ArrayView, mask: Held, vector: Lanes, writes: bool
) -> None:
    is_on = e.arrays.array(mask)
    with _unless_whole(e, source, block, is_on, vector, writes):
        _each_lane(e, source, lambda at: (block.at(at), "", ""), is_on, vector, writes)


def _lane_of(e: Emitter, vector: ArrayView, point: Point) -> Expr:
    return e.index(elements.load(e.code, vector.at(point), vector.type))


@rule("vector.gather", "vector.scatter")
def gather(e: Emitter, op: Op) -> Held | None:
    whole, *indices, offsets, mask, vector = op.operands
    source, reads = source_of(e, whole), op.name.endswith("gather")
    if (op.results and not reads) or not 0 < len(indices) == len(source.sizes):
        raise Unsuited
    first, steps = e.code.let(source.array.at(e.indices(indices))), e.arrays.array(e[offsets])

    def lane(at: Point) -> tuple[Expr, str, str]:
        offset = elements.read_signed(_lane_of(e, steps, at))
        address = e.code.let(first + offset * source.array.strides[-1])
        guard_alignment(e, op, address)
        if source.anchor:
            return address, "", compare("ge_u", offset + 2**31, 2**32)
        size = product(source.sizes) * elements.size_of(source.array.type)
        return address, "", compare("ge_u", address - source.array.address, size)

    lanes = _filled(e, op, e[vector]) if reads else e[vector]
    _each_lane(e, source, lane, e.arrays.array(e[mask]), lanes, not reads)
    return lanes if reads else None


@rule("llvm.intr.masked.load", "llvm.intr.masked.store")
def masked_pointee(e: Emitter, op: Op) -> Held | None:
    if op.name.endswith(("expandload", "compressstore")) or len(op.operands) < 3:
        raise Unsuited
    pointer, mask, vector = op.operands if op.results else (*op.operands[1:], op.operands[0])
    lanes = _filled(e, op, e[vector]) if op.results else e[vector]
    if not isinstance(pointer.type, VectorType):
        source = pointee(e, pointer, lanes.type)
        guard_alignment(e, op, source.array.address)
        _adjacent_lanes(e, source, source.array, e[mask], lanes, not op.results)
        return lanes if op.results else None
    if space_claimed(pointer.type.element) == "workgroup":
        raise Unsuited
    source = Source(ArrayView(number(0), [], lanes.type), [], _OWN_ADDRESS)
    pointers = e.arrays.array(e[pointer])

    def lane(at: Point) -> tuple[Expr, str, str]:
        guard_alignment(e, op, address := _lane_of(e, pointers, at))
        return address, "", ""

    _each_lane(e, source, lane, e.arrays.array(e[mask]), lanes, not op.results)
    return lanes if op.results else None
