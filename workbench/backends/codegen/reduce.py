"""Reductions and contractions. Narrow floats accumulate in f32."""

from collections.abc import Callable, Sequence

from workbench.backends.codegen.emit import TRUE, Index, Scalar
from workbench.backends.codegen.flow import Point, Variable, loop, nest, when
from workbench.backends.codegen.moves import cheap, owning, stored
from workbench.backends.codegen.numbers import combine, convert, wide_type
from workbench.backends.codegen.pointers import load, store
from workbench.backends.codegen.target import machine, team
from workbench.backends.codegen.tiles import Tile, derived


def converted(tile: Tile, type_: str, signed: bool = True) -> Tile:
    if tile.type == type_:
        return tile
    return derived(tile.shape, type_, lambda point: convert(tile.at(point), type_, signed), tile)


def factor(tile: Tile, type_: str, signed: bool = True) -> Tile:
    """An operand of a contraction into `type_`, ready to be read many times."""
    return cheap(converted(tile, wide_type(type_), signed), most=1)


def reduced(
    kind: str, initial: Tile, terms: Tile, mask: Tile | None = None, by_rows: bool = False
) -> Tile:
    """Folds `terms`, whose axes are those of `initial` and then the ones to reduce.

    `by_rows` makes a lone thread walk the result's last axis innermost, which LLVM vectorizes.
    """
    shape, wide = initial.shape, wide_type(initial.type)
    over: Sequence[Index] = terms.shape[len(shape) :]
    start, terms = converted(initial, wide), converted(terms, wide)

    def step(point: Point, get: Callable[[], Scalar], put: Callable[[Scalar], None]) -> None:
        with when(mask.at(point) if mask else TRUE):
            put(combine(kind, get(), terms.at(point)))

    if by_rows and shape and team().size == 1:
        total = stored(start).buffer
        assert total
        with nest(shape[:-1]) as row, nest(over) as inner, loop(0, shape[-1]) as column:
            place = total.address([*row, column])
            step((*row, column, *inner), lambda: load(place, wide), lambda v: store(v, place))
    else:
        total = machine().buffer(shape, wide)
        team().access(start.reads | terms.reads | (mask.reads if mask else set()), [total.root])
        with team().spread(shape) as point:
            running = Variable.holding(start.at(point))
            with nest(over) as inner:
                step((*point, *inner), running.get, running.set)
            store(running.get(), total.address(point))
    return converted(owning(total), initial.type)


def matrix_product(left: Tile, right: Tile, initial: Tile, signed: Sequence[bool]) -> Tile:
    a, b = factor(left, initial.type, signed[0]), factor(right, initial.type, signed[1])

    def term(point: Point) -> Scalar:
        row, column, inner = point
        return combine("mul", a.at([row, inner]), b.at([inner, column]))

    terms = derived([*initial.shape, a.shape[1]], a.type, term, a, b)
    return reduced("add", initial, terms, by_rows=True)
