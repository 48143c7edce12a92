"""`vector`'s loads and stores, on memrefs and tensors."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from workbench.backends.codegen import pointers
from workbench.backends.codegen.dialects.memref import shape_of
from workbench.backends.codegen.emit import Index, Scalar, integer
from workbench.backends.codegen.flow import Point, Variable, linear, loop, unravel, when
from workbench.backends.codegen.frame import BOTH, Frame, lowers
from workbench.backends.codegen.moves import (
    addresses,
    apart_from,
    masked,
    owning,
    readable,
    scatter,
    scatter_in_order,
    stored,
    written,
)
from workbench.backends.codegen.numbers import convert
from workbench.backends.codegen.target import team
from workbench.backends.codegen.tiles import StridedView, Tile, as_tile, derived, inside, padded
from workbench.ir.model import Op

Place = Callable[[Point], Sequence[Index]]


def _inner_rank(base: StridedView | Tile) -> int:
    return len(base.vector or ()) if isinstance(base, StridedView) else 0


def _block(base: StridedView | Tile, start: Sequence[Scalar]) -> Place:
    """From a vector's point to the base's, where the vector lies along the base's last axes."""
    first = list(start) + [integer(0)] * _inner_rank(base)
    return lambda point: [a + b for a, b in zip(padded(point, len(first)), first, strict=True)]


@lowers("vector.load")
def load(frame: Frame, op: Op, view: StridedView, *start: Scalar) -> Tile:
    return readable(view).moved(shape_of(op.results[0].type), _block(view, start))


@lowers("vector.store", writes=["memory"])
def store(
    frame: Frame, op: Op, tile: Tile, view: StridedView, *start: Scalar, mask: Tile | None = None
) -> None:
    scatter(tile, addresses(view.of_scalars(), tile.shape, _block(view, start)), view.root, mask)


@lowers("vector.maskedload")
def masked_load(frame: Frame, op: Op, view: StridedView, *rest: Any) -> Tile:
    return masked(load(frame, op, view, *rest[:-2]), *rest[-2:])


@lowers("vector.maskedstore", writes=["memory"])
def masked_store(frame: Frame, op: Op, view: StridedView, *rest: Any) -> None:
    store(frame, op, rest[-1], view, *rest[:-2], mask=rest[-2])


def _transfer(
    op: Op,
    base: StridedView | Tile,
    start: Sequence[Scalar],
    shape: Sequence[Index],
    mask: Tile | None,
) -> tuple[Place, Tile | None]:
    """Where each element of a transfer lies in its base, and which of them take part."""
    results = op.attributes["permutation_map"].results
    axes = {r.value: axis for axis, r in enumerate(results) if r.kind == "dim"}
    checked = [dim for dim, axis in axes.items() if not op.attributes["in_bounds"][axis]]

    def place(point: Point) -> list[Index]:
        outer = [
            origin + point[axes[dim]] if dim in axes else origin for dim, origin in enumerate(start)
        ]
        return [*outer, *point[len(results) :]]

    def takes_part(point: Point) -> Scalar:
        where = place(point)
        within = inside([where[dim] for dim in checked], [base.shape[dim] for dim in checked])
        if mask is None:
            return within
        # A mask's axes are in the order of the base, not of the vector.
        return within & mask.at([point[axes[dim]] for dim in sorted(axes)] or [0] * len(mask.shape))

    return place, derived(shape, "i1", takes_part, mask) if checked or mask else None


@lowers("vector.transfer_read")
def transfer_read(frame: Frame, op: Op, *_: Any) -> Tile:
    (base,), start, (padding,), mask = frame.groups(op)
    shape, rest = shape_of(op.results[0].type), as_tile(padding)
    place, takes_part = _transfer(op, base, start, shape, mask[0] if mask else frame.take_mask())
    rest = rest.moved(shape, lambda point: point[len(point) - _inner_rank(base) :])
    return masked(readable(base).moved(shape, place), takes_part, rest)


@lowers("vector.transfer_write", writes=BOTH)
def transfer_write(frame: Frame, op: Op, *_: Any) -> Tile | None:
    (tile,), (base,), start, mask = frame.groups(op)
    place, takes_part = _transfer(
        op, base, start, tile.shape, mask[0] if mask else frame.take_mask()
    )
    view = frame.writable(op.operands[1], op)
    scatter(tile, addresses(view.of_scalars(), tile.shape, place), view.root, takes_part)
    return written(base, view)


def _indexed(base: StridedView | Tile, start: Sequence[Scalar], offsets: Tile) -> Place:
    def place(point: Point) -> Sequence[Index]:
        offset = convert(offsets.at(point), "i64")
        if isinstance(base, StridedView):
            return [*start[:-1], start[-1] + offset]
        return unravel(linear(start, base.shape) + offset, base.shape)

    return place


@lowers("vector.gather")
def gather(frame: Frame, op: Op, base: StridedView | Tile, *rest: Any) -> Tile:
    *start, offsets, mask, passthru = rest
    source, place = readable(base), _indexed(base, start, offsets)
    found = derived(
        offsets.shape, source.type, lambda point: source.at(place(point)), source, offsets
    )
    return masked(found, mask, passthru)


@lowers("vector.scatter", writes=BOTH)
def scatter_(frame: Frame, op: Op, base: StridedView | Tile, *rest: Any) -> Tile | None:
    *start, offsets, mask, tile = rest
    view = frame.writable(op.operands[0], op)
    places = addresses(view, tile.shape, _indexed(base, start, offsets), offsets)
    scatter_in_order(tile, places, view.root, mask)
    return written(base, view)


def _packed(
    view: StridedView, start: Sequence[Scalar], mask: Tile, move: Callable[[Scalar, Scalar], None]
) -> None:
    """Calls `move(lane, address)` for the set lanes, with consecutive addresses."""
    with team().leader():
        count = Variable.holding(start[-1])
        with loop(0, mask.shape[0]) as lane, when(mask.at([lane])):
            move(lane, view.address([*start[:-1], count.get()]))
            count.set(count.get() + 1)


@lowers("vector.expandload")
def expand_load(frame: Frame, op: Op, view: StridedView, *rest: Any) -> Tile:
    *start, mask, passthru = rest
    result = stored(passthru).buffer
    assert result
    team().access(mask.reads | {view.root}, [result.root])
    _packed(
        view,
        start,
        mask,
        lambda lane, at: pointers.store(pointers.load(at, view.type), result.address([lane])),
    )
    return owning(result)


@lowers("vector.compressstore", writes=["memory"])
def compress_store(frame: Frame, op: Op, view: StridedView, *rest: Any) -> None:
    mask, tile = (apart_from(given, view.root) for given in rest[-2:])
    team().access(mask.reads | tile.reads, [view.root])
    _packed(view, rest[:-2], mask, lambda lane, at: pointers.store(tile.at([lane]), at))


@lowers("vector.type_cast")
def type_cast(frame: Frame, op: Op, view: StridedView) -> StridedView:
    type_: Any = op.results[0].type
    vector = getattr(type_.element, "shape", None)
    return replace(StridedView.dense(view.pointer, view.type, type_.shape), vector=vector)
