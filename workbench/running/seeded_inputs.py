"""Seeded arguments that make misplacement visible: distinct elements, and unequal indices."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import cycle, repeat
from typing import Any, Literal, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.model import Op
from workbench.ir.types import (
    IntegerType,
    MemRefType,
    TensorType,
    Type,
    VectorType,
    dtype_of,
    element_of,
    pointee_of,
)
from workbench.running.parameters import parameters_of
from workbench.running.seeded_shapes import Shapes
from workbench.runs.dialect import Parameter
from workbench.runs.request import Unsupported

_SEED = 2027
_SCALARS = (3, 2, 5, 1, 4, 6, 7)
_SMALLEST_MAGNITUDE = 2.0**-8
_LARGEST_MAGNITUDE = 2.0
_MOST_GUESSED_ELEMENTS = 2**17


class _Guess(NamedTuple):
    dynamic_size: int
    integers: Literal["any", "longest", "shortest", "two", "one"]
    """What they are kept below, other than the bounds of loops."""
    bounds: int | None = None
    """For the integers that end loops, unless they are to be as small as the rest."""
    looped: int | None = None
    """For the dynamic sizes that end loops, where other buffers need room to spare."""


def _guesses(longest_loop: int) -> Iterator[_Guess]:
    """A signature does not say which integers are indices, nor how far a buffer is read."""
    yield from (_Guess(13, "any", 11), _Guess(16, "longest", 16), _Guess(16, "shortest", 16))
    if longest_loop > 16:
        yield from (_Guess(longest_loop, "any", 11), _Guess(longest_loop + 16, "shortest", 16))
    yield from (_Guess(40, "any", 11, 13), _Guess(64, "any", 11), _Guess(256, "any", 11))
    yield from (_Guess(13, "any"), _Guess(16, "shortest"))
    yield from (
        _Guess(64, "two"),
        _Guess(64, "one"),
        _Guess(max(longest_loop, 64) ** 2, "shortest"),
    )


def _loop_ends(guess: _Guess, shortest: int) -> Iterable[int]:
    if guess.bounds is None:
        return ()
    if guess.integers != "any":
        return repeat(min(guess.bounds, shortest))
    # Unequal, and short of the buffers' ends, so that one turn too many shows.
    longest = min(guess.bounds, shortest - 1)
    return cycle([longest, *range(longest - 2, 2, -2)])


def seeded_arguments(function: Op) -> Iterator[tuple[Any, ...]]:
    """Sets of arguments, the most telling first. Take the first on which the program is sound."""
    parameters = parameters_of(function)
    types = [each.type for each in parameters]
    if not any(_is_integer(type_) or None in _declared_shape(type_) for type_ in types):
        yield _arguments(types, [_shape(type_, (), 0) for type_ in types], 0, None, {})
        return
    if takes_pointers(function):
        yield from _flat_matrices(function, parameters)
    uses, tried, most = Shapes(function), set(), 0
    values = function.regions[0][0].arguments[: len(types)]
    bounds = [n for n, v in enumerate(values) if uses.is_bound(v) and not _declared_shape(v.type)]
    for guess in _guesses(uses.longest_loop):
        found = uses.of(values, guess.dynamic_size, guess.looped)
        largest = max(map(math.prod, found))
        most = most or max(largest, _MOST_GUESSED_ELEMENTS, min(uses.longest_loop, 4096) ** 2) * 2
        if largest > most:
            continue
        shapes = [_shape(*pair, guess.dynamic_size) for pair in zip(types, found, strict=True)]
        lengths = [size for shape in shapes for size in shape if size > 1]
        sizes = dict(zip(bounds, _loop_ends(guess, min(lengths, default=16)), strict=False))
        shortest, longest = min([*(lengths or [8]), *sizes.values()]), max(lengths, default=8)
        below = {"longest": longest, "shortest": shortest, "two": 2, "one": 1}
        limit = below.get(guess.integers)
        if (key := (*shapes, limit, *sizes.values())) not in tried:
            tried.add(key)
            yield with_multiples(parameters, _arguments(types, shapes, shortest, limit, sizes))


def takes_pointers(function: Op) -> bool:
    """Whether it takes typed pointers, for which a caller passes arrays of any length."""
    return any(pointee_of(value.type) for value in function.regions[0][0].arguments)


def largest_tile(function: Op) -> int:
    """The longest side of any tensor that it makes."""
    made = (value.type for op in function.walk() for value in op.results)
    shapes = (each.shape or () for each in made if isinstance(each, TensorType))
    return max((size or 1 for shape in shapes for size in shape), default=4)


def _flat_matrices(function: Op, parameters: Sequence[Parameter]) -> Iterator[tuple[Any, ...]]:
    """A kernel on bare pointers takes sizes and strides, and square matrices suit most.

    Their side is a few of the kernel's tiles: first with a ragged edge, and then without.
    """
    tile = largest_tile(function)
    integers = [at for at, each in enumerate(parameters) if isinstance(each.type, IntegerType)]
    for side in dict.fromkeys((2 * tile + 13, 2 * tile, tile, min(tile, 16))):
        # Rounding up to a promised multiple must not make a stride shorter than a row.
        side += -side % max(each.multiple_of for each in parameters)
        length = min(max(side, 64) ** 2, max(4 * side, _MOST_GUESSED_ELEMENTS))
        found = [[length][: len(_declared_shape(each.type))] for each in parameters]
        yield arguments_of_shapes(parameters, found, side, dict.fromkeys(integers, side))


def arguments_of_shapes(
    parameters: Sequence[Parameter],
    found: Sequence[Sequence[int]],
    limit: int | None,
    sizes: Mapping[int, int],
) -> tuple[Any, ...]:
    """Seeded arguments with these leading sizes.

    `sizes` has the values of some integer scalars. The other integers stay below `limit`.
    """
    types = [each.type for each in parameters]
    shapes = [_shape(*pair, 1) for pair in zip(types, found, strict=True)]
    shortest = min((size for shape in shapes for size in shape), default=1)
    return with_multiples(parameters, _arguments(types, shapes, shortest, limit, sizes))


def with_multiples(parameters: Sequence[Parameter], args: Sequence[Any]) -> tuple[Any, ...]:
    """Rounds each integer up to a multiple of what its kernel was promised."""
    return tuple(
        value + -value % np.asarray(each.multiple_of).astype(value.dtype)[()]
        if each.multiple_of > 1 and not np.ndim(value)
        else value
        for value, each in zip(args, parameters, strict=True)
    )


def _arguments(
    types: Sequence[Type],
    shapes: list[tuple[int, ...]],
    shortest: int,
    limit: int | None,
    sizes: Mapping[int, int],
) -> tuple[Any, ...]:
    """`sizes` has the integers that are loop bounds, by position."""
    chance = np.random.default_rng(_SEED)
    scalars = [number for number in _SCALARS if number < shortest] or [1]
    if limit is not None:
        scalars = list(reversed(range(min(limit, 3))))
    # Arguments of one float type draw on one pool, so that they differ from each other too.
    pools: dict[np.dtype[Any], NDArray[Any]] = {}
    made: list[Any] = []
    scalars_made = 0
    for type_, shape in zip(types, shapes, strict=True):
        dtype, count, element = dtype_of(type_), math.prod(shape), element_of(type_)
        if not isinstance(element, IntegerType):
            if dtype not in pools:
                alike = (s for t, s in zip(types, shapes, strict=True) if dtype_of(t) == dtype)
                pools[dtype] = _floats(dtype, sum(map(math.prod, alike)), chance)
            values, pools[dtype] = pools[dtype][:count], pools[dtype][count:]
        elif len(made) in sizes:
            values = np.array([sizes[len(made)] % _span(element)])
        elif element is type_:
            values = np.array([scalars[scalars_made % len(scalars)] % _span(element)])
            scalars_made += 1
        else:
            values = _integers(element, count, limit, chance)
        made.append(values.astype(dtype, copy=False).reshape(shape)[()])
    return tuple(made)


def _floats(dtype: np.dtype[Any], count: int, chance: np.random.Generator) -> NDArray[Any]:
    """Of both signs and near 1, so that sums and products neither overflow nor vanish."""
    if dtype.kind == "c":
        part = np.zeros((), dtype).real.dtype
        return _floats(part, 2 * count, chance).view(dtype)
    if dtype.itemsize > 2:
        bits = np.dtype(f"u{dtype.itemsize}")
        low, high = np.array([0.25, _LARGEST_MAGNITUDE], dtype).view(bits).tolist()
        stride = max(1, (high - low) // max(count, 1))
        patterns = low + chance.permutation(count) * stride % (high - low)
        patterns += chance.integers(0, stride, count)
        values: NDArray[Any] = patterns.astype(bits).view(dtype)
        np.negative(values, out=values, where=chance.integers(0, 2, count, dtype=bool))
        return values
    every = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=f"u{dtype.itemsize}").view(dtype)
    with np.errstate(invalid="ignore"):
        sizes = np.abs(every.astype(np.float32))
    fitting = np.flatnonzero((sizes >= _SMALLEST_MAGNITUDE) & (sizes < _LARGEST_MAGNITUDE))
    largest_first = every[fitting[np.argsort(-sizes[fitting], kind="stable")]]
    pool = largest_first[: max(count, 6 * 2 ** ml_dtypes.finfo(dtype).nmant)]
    if count > pool.size:  # the type has too few values
        return chance.choice(pool, count)
    return chance.permutation(pool)[:count]


def _integers(
    element: IntegerType, count: int, limit: int | None, chance: np.random.Generator
) -> Any:
    if element.width == 1:
        return chance.permutation(count) % 3 != 1
    if limit is not None:
        return chance.permutation(count) % min(limit, _span(element)) + (limit == 1)
    if element.unsigned or element.text == "index":
        return chance.permutation(count) % _span(element)
    # Data, until a run shows that these are indices: of both signs, and never a zero divisor.
    magnitudes = chance.permutation(count) % max(1, _span(element) - 1) + 1
    return magnitudes * chance.choice((-1, 1), count)


def _span(element: IntegerType) -> int:
    """How many values from 0 up it holds, as far as we need."""
    return int(2 ** min(max(1, element.width - (not element.unsigned)), 62))


def _is_integer(type_: Type) -> bool:
    return isinstance(element_of(type_), IntegerType)


def _declared_shape(type_: Type) -> tuple[int | None, ...]:
    if isinstance(type_, VectorType | TensorType | MemRefType):
        return (*((None,) if type_.shape is None else type_.shape), *_declared_shape(type_.element))
    return ()


def _shape(type_: Type, found: Sequence[int], dynamic_size: int) -> tuple[int, ...]:
    """`found` has its leading sizes, where the program tells them."""
    try:
        size = dtype_of(type_).itemsize
    except WorkbenchError:
        raise Unsupported(f"No argument of type {type_} can be made up.") from None
    rest = _declared_shape(type_)[len(found) :]
    shape = (*found, *(dynamic_size if each is None else each for each in rest))
    if math.prod(shape) * size > limits.ALLOCATION_BYTES:
        raise WorkbenchError(f"An argument of type {type_} needs over {limits.allocation_limit()}.")
    return shape
