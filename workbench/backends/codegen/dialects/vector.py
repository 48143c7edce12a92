"""`vector`'s ops on values. Those on memory are in `vector_memory`."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from workbench.backends.codegen.dialects.arith import each
from workbench.backends.codegen.dialects.memref import shape_of
from workbench.backends.codegen.emit import (
    Index,
    Scalar,
    binary,
    cast,
    compare,
    constant,
    known,
    resize,
    select,
    size_of,
)
from workbench.backends.codegen.flow import Point, choose, loop, unravel
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.moves import cheap, copy, element, masked, owning, stored
from workbench.backends.codegen.numbers import bits_of, combine, intrinsic, is_float, neutral
from workbench.backends.codegen.pointers import load, store
from workbench.backends.codegen.reduce import factor, reduced
from workbench.backends.codegen.target import team
from workbench.backends.codegen.tiles import (
    Tile,
    Unlowerable,
    as_tile,
    constant_tile,
    derived,
    held_as,
    padded,
    splat,
)
from workbench.ir.model import Op
from workbench.ir.types import VectorType


def result_shape(op: Op) -> tuple[Index, ...]:
    return shape_of(op.results[0].type)


def as_result(op: Op, tile: Tile) -> Tile | Scalar:
    return tile if isinstance(op.results[0].type, VectorType) else element(tile, ())


@lowers("vector.broadcast", "vector.splat")
def broadcast(frame: Frame, op: Op, source: Tile | Scalar) -> Tile:
    tile, shape = cheap(as_tile(source)), result_shape(op)
    new = len(shape) - len(tile.shape)
    return tile.moved(
        shape,
        lambda p: [0 if known(n) == 1 else i for i, n in zip(p[new:], tile.shape, strict=True)],
    )


@lowers("vector.shape_cast")
def shape_cast(frame: Frame, op: Op, source: Tile) -> Tile:
    return source.reshaped(result_shape(op))


@lowers("vector.transpose")
def transpose(frame: Frame, op: Op, source: Tile) -> Tile:
    return source.transposed(op.attributes["permutation"])


@lowers("vector.step")
def step(frame: Frame, op: Op) -> Tile:
    return Tile(result_shape(op), "i64", lambda point: point[0], cost=0)


@lowers("vector.create_mask", "vector.constant_mask")
def create_mask(frame: Frame, op: Op, *dynamic: Scalar) -> Tile:
    sizes = dynamic or op.attributes["mask_dim_sizes"]

    def is_set(point: Point) -> Scalar:
        pairs = zip(padded(point, len(sizes)), sizes, strict=True)
        return reduce(Scalar.__and__, (compare("slt", index, size) for index, size in pairs))

    return Tile(result_shape(op), "i1", is_set)


def _position(frame: Frame, op: Op, dynamic: Sequence[Scalar]) -> list[Index]:
    """A position of -1 gives poison, for which any element will do."""
    return frame.mixed([0 if n == -1 else n for n in op.attributes["static_position"]], dynamic)


@lowers("vector.extract")
def extract(frame: Frame, op: Op, source: Tile, *dynamic: Scalar) -> Tile | Scalar:
    position = _position(frame, op, dynamic)
    return as_result(op, source.moved(source.shape[len(position) :], lambda p: [*position, *p]))


@lowers("vector.to_elements")
def to_elements(frame: Frame, op: Op, source: Tile) -> list[Scalar]:
    return [element(source, unravel(index, source.shape)) for index in range(len(op.results))]


@lowers("vector.extract_strided_slice")
def extract_strided_slice(frame: Frame, op: Op, source: Tile) -> Tile:
    start = [*op.attributes["offsets"], *[0] * len(source.shape)]
    return source.moved(result_shape(op), lambda p: [i + s for i, s in zip(p, start, strict=False)])


@lowers("vector.insert", "vector.insert_strided_slice", writes=["values"])
def insert(frame: Frame, op: Op, source: Tile | Scalar, _: Tile, *dynamic: Scalar) -> Tile:
    part, view = as_tile(source), frame.writable(op.operands[1], op)
    start = op.attributes.get("offsets") or [*_position(frame, op, dynamic), *[0] * len(part.shape)]
    copy(part, view.window(start, part.shape))
    return owning(view)


def shuffled(left: Tile, right: Tile, picks: Sequence[int]) -> Tile:
    left, right = (side if side.shape else side.reshaped([1]) for side in (left, right))
    rows, split = constant_tile(np.maximum(np.array(picks, np.int64), 0), "i64"), left.shape[0]

    def pick(point: Point) -> Scalar:
        row, rest = rows.at(point[:1]), point[1:]
        return choose(
            compare("slt", row, split),
            lambda: left.at([row, *rest]),
            lambda: right.at([row - split, *rest]),
        )

    return derived([len(picks), *left.shape[1:]], left.type, pick, left, right, cost=4)


@lowers("vector.shuffle", "llvm.shufflevector")
def shuffle(frame: Frame, op: Op, left: Tile, right: Tile) -> Tile:
    return shuffled(left, right, op.attributes["mask"])


@lowers("vector.interleave")
def interleave(frame: Frame, op: Op, even: Tile, odd: Tile) -> Tile:
    def pick(point: Point) -> Scalar:
        half = [*point[:-1], point[-1] // 2][: len(even.shape)]
        return select(compare("eq", point[-1] % 2, 0), even.at(half), odd.at(half))

    return derived(result_shape(op), even.type, pick, even, odd)


@lowers("vector.deinterleave")
def deinterleave(frame: Frame, op: Op, source: Tile) -> list[Tile]:
    def half(first: int) -> Tile:
        return source.moved(result_shape(op), lambda p: [*p[:-1], p[-1] * 2 + first])

    return [half(0), half(1)]


def reinterpreted(source: Tile, type_: str) -> Tile:
    """The same bits as elements of another type, regrouped along the last axis."""
    old, new = (8 * size_of(t) if is_float(t) else int(t[1:]) for t in (source.type, type_))
    if max(old, new) % min(old, new):
        raise Unlowerable("one element width must divide the other")

    def compute(point: Point) -> Scalar:
        if old == new:
            return cast("bitcast", source.at(point), type_)
        *outer, last = point
        if old > new:
            word = bits_of(source.at([*outer, last // (old // new)]))
            word = resize(
                binary("lshr", word, resize(last % (old // new) * new, word.type)), f"i{new}"
            )
        else:
            parts = (source.at([*outer, last * (new // old) + n]) for n in range(new // old))
            wide = (resize(bits_of(part), f"i{new}", signed=False) for part in parts)
            word = reduce(Scalar.__or__, (binary("shl", w, n * old) for n, w in enumerate(wide)))
        return cast("bitcast", word, type_)

    shape = (*source.shape[:-1], source.shape[-1] * old // new) if source.shape else ()
    return derived(shape, type_, compute, *[source] * max(1, new // old))


@lowers("vector.bitcast")
def bitcast(frame: Frame, op: Op, source: Tile) -> Tile:
    return reinterpreted(source, held_as(op.results[0].type))


@lowers("vector.mask")
def mask(frame: Frame, op: Op, mask: Tile, passthru: Tile | None = None) -> list[Any]:
    frame.mask = mask
    results = frame.run(op.regions[0][0])
    is_unused, frame.mask = frame.mask is not None, None
    if passthru is not None:
        return [masked(results[0], mask, passthru)]
    if is_unused and results and isinstance(results[0], Tile):  # elementwise, such as a division
        return [masked(results[0], mask, splat(constant(0, results[0].type), mask.shape))]
    return results


def _kind(op: Op) -> str:
    return str(op.attributes["kind"].word) if "kind" in op.attributes else "add"


def _kept_first(rank: int, kept: Sequence[int]) -> list[int]:
    return [*kept, *(axis for axis in range(rank) if axis not in kept)]


@lowers("vector.multi_reduction")
def multi_reduction(frame: Frame, op: Op, source: Tile, initial: Tile | Scalar) -> Tile | Scalar:
    axes, rank, mask = op.attributes["reduction_dims"], len(source.shape), frame.take_mask()
    order = _kept_first(rank, [axis for axis in range(rank) if axis not in axes])
    total = reduced(
        _kind(op),
        as_tile(initial),
        source.transposed(order),
        mask and mask.transposed(order),
        rank - 1 not in axes,
    )
    return as_result(op, total)


@lowers("vector.reduction")
def reduction(frame: Frame, op: Op, source: Tile, initial: Scalar | None = None) -> Scalar:
    start = neutral(_kind(op), source.type) if initial is None else initial
    return element(reduced(_kind(op), as_tile(start), source, frame.take_mask()), ())


@lowers("vector.contract")
def contract(
    frame: Frame, op: Op, left: Tile, right: Tile, initial: Tile | Scalar
) -> Tile | Scalar:
    maps, mask = op.attributes["indexing_maps"], frame.take_mask()
    a, b = factor(left, initial.type), factor(right, initial.type)
    sizes = {
        r.value: n
        for m, t in zip(maps, (a, b), strict=False)
        for r, n in zip(m.results, t.shape, strict=True)
    }

    def term(point: Point) -> Scalar:
        return combine("mul", a.at(maps[0].evaluate(point)), b.at(maps[1].evaluate(point)))

    terms = derived([sizes[axis] for axis in range(len(sizes))], a.type, term, a, b)
    order = _kept_first(len(sizes), [result.value for result in maps[2].results])
    return as_result(
        op,
        reduced(
            _kind(op),
            as_tile(initial),
            terms.transposed(order),
            mask and mask.transposed(order),
            True,
        ),
    )


@lowers("vector.outerproduct")
def outerproduct(
    frame: Frame, op: Op, left: Tile, right: Tile | Scalar, initial: Tile | None = None
) -> Any:
    shape, kind, mask = result_shape(op), _kind(op), frame.take_mask()
    a, b = (
        cheap(left).moved(shape, lambda p: p[:1]),
        cheap(as_tile(right)).moved(shape, lambda p: p[1:]),
    )
    if initial is None:
        return each(lambda x, y: combine("mul", x, y), a.type, a, b)

    def add(x: Scalar, y: Scalar, total: Scalar) -> Scalar:
        if kind == "add" and is_float(x.type):
            return intrinsic("fma", x, y, total)
        return combine(kind, combine("mul", x, y), total)

    return masked(as_tile(each(add, a.type, a, b, initial)), mask, initial)


@lowers("vector.scan")
def scan(frame: Frame, op: Op, source: Tile, initial: Tile) -> list[Tile]:
    axis, inclusive = op.attributes["reduction_dim"], op.attributes["inclusive"]
    view, last = stored(source).buffer, source.shape[axis] - 1
    assert view
    team().access(source.reads | initial.reads, [view.root])
    with team().spread(initial.shape) as outer:

        def at(index: Index) -> list[Index]:
            return [*outer[:axis], index, *outer[axis:]]

        if not inclusive:
            store(initial.at(outer), view.address(at(0)))
        with loop(0, last) as index:
            term = source.at(at(index + 1 if inclusive else index))
            store(
                combine(_kind(op), load(view.address(at(index)), view.type), term),
                view.address(at(index + 1)),
            )
    totals = view.tile().moved(initial.shape, lambda p: [*p[:axis], last, *p[axis:]])
    return [owning(view), stored(totals)]
