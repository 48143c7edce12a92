"""Makes inputs from earlier ones. Each method is an endless stream with one kind of change."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count, cycle, product
from typing import Any

import numpy as np

from workbench.check.search.values import FLOAT_THEMES, Values
from workbench.errors import WorkbenchError
from workbench.ir.model import Op, Value
from workbench.ir.types import (
    IndexType,
    IntegerType,
    MemRefType,
    TensorType,
    Type,
    element_of,
    shape_of,
)
from workbench.running.parameters import parameters_of
from workbench.running.seeded_inputs import arguments_of_shapes, with_multiples
from workbench.running.seeded_shapes import Shapes
from workbench.runs.reach import ops_reached_from
from workbench.runs.request import strided, with_contents

Args = tuple[Any, ...]

_LONGEST_LOOP = 1100
_LARGEST_STEP = 2**13
_SHORT_SIZE = 3
_SHORT_ARRAY = 16
_MOST_ELEMENTS = 2**16
_TYPICAL_STEPS = (4, 8, 3)
_ENDS = 6
_DOMAINS = ((0.25, 2), (0.1, 0.95), (1.25, 3), (130, 400), (-2, -0.25))
_NARROW_INDEX_BITS = 16
_ON_NUMBERS = ("arith.", "index.", "math.", "func.return", "scf.index_switch", "vector.print")
_DATA_OPERANDS = {
    "memref.load": 1, "affine.load": 1, "tensor.extract": 1, "vector.extract": 1,
    "memref.store": 2, "affine.store": 2, "tensor.insert": 2, "vector.insert": 2,
}  # fmt: skip


class Inputs:
    def __init__(self, function: Op, parents: Sequence[Args], values: Values) -> None:
        """`parents` starts with the first input, and gains each one that reaches something new."""
        self._parents, self._values, self._chance = parents, values, values.chance
        self.parameters = parameters_of(function)
        self._arguments = function.regions[0][0].arguments[: len(self.parameters)]
        self._shapes = Shapes(function)
        self.elements = [element_of(each.type) for each in self.parameters]
        if values.index_bits > _NARROW_INDEX_BITS:
            for at in (each.index for each in _mere_numbers(function, self._arguments)):
                self.elements[at] = IntegerType("i64", 64)
        self._has_extremum = any(map(_takes_extremum, ops_reached_from(function)))
        self._everything = range(len(self.parameters))
        types = [each.type for each in self.parameters]
        self.scalars = [at for at, each in enumerate(types) if element_of(each) is each]
        self._counters = [at for at in self.scalars if _is_whole(self.elements[at])]
        self.bounds = [at for at in self._counters if self._shapes.is_bound(self._arguments[at])]

    def streams(self, is_bufferized: bool = False) -> list[Iterator[Args]]:
        """Those that apply. `is_bufferized`: whether its tensors come to have dynamic strides."""
        types = [each.type for each in self.parameters]
        shapes, longest = self.other_shapes(), max(map(np.size, self._parents[0]), default=0)
        streams = [
            (self.themed(), bool(types)),
            (
                in_turn([shapes, shapes, self.one_long_size()]),
                any(None in (shape_of(t) or ()) or shape_of(t) is None for t in types),
            ),
            (self.one_scalar(), bool(self.scalars)),
            (
                self.spread_out(),
                is_bufferized
                or any(None in _layout_of(t) for t in types if isinstance(t, MemRefType)),
            ),
            (self.small_counters(), bool(self._counters)),
            (in_turn([self.every_value(), self.uniform()]), len(self.scalars) < len(types)),
            (self.equal_operands(), len(types) > 1),
            (self.one_peak(), self._has_extremum and longest > _SHORT_ARRAY),
            (self.mixed(), bool(types)),
        ]
        return [stream for stream, applies in streams if applies]

    def of_one_shape(self) -> Iterator[Args]:
        """The few that tell most, for a back end on which each run is costly."""
        if len(self.scalars) == len(self.parameters):
            return self.themed()
        return in_turn([self.themed(), self.uniform(), self.every_value()])

    def with_values(self, args: Args, changes: dict[int, Any]) -> Args:
        """The arguments with new values at some positions, within what the function can take."""
        changed = list(args)
        for at, value in changes.items():
            value = np.broadcast_to(self._values.fit(self.elements[at], value), np.shape(args[at]))
            if at in self.bounds and not -_LONGEST_LOOP <= int(value) <= self._longest_loop():
                value = (value % _LONGEST_LOOP if value > 0 else value % -7).astype(value.dtype)
            changed[at] = with_contents(args[at], value)
        return with_multiples(self.parameters, changed)

    def _longest_loop(self) -> int:
        return max(_LONGEST_LOOP, *self._long_sizes())

    def _long_sizes(self) -> list[int]:
        """Just past the program's large constants, and past what a byte can count."""
        large = (n for n in self._values.integers if _SHORT_ARRAY < n <= _LARGEST_STEP)
        return [n + 1 for n in dict.fromkeys([*sorted(large)[::-1][:2], 2**8])]

    def themed(self) -> Iterator[Args]:
        """The data follows one theme. Integers may be indices, so they and floats take turns."""
        floats = [at for at in self._everything if not isinstance(self.elements[at], IntegerType)]
        whole = [at for at in self._everything if at not in floats + self.bounds]
        for number in count():
            parent = self._parents[0] if number < len(FLOAT_THEMES) else self._parent()
            arrays = [at for at in whole if at not in self.scalars]
            for group in filter(None, [floats, arrays if number % 2 == 0 and arrays else whole]):
                yield self.with_values(parent, {at: self._draw(parent, at, number) for at in group})
            yield parent

    def within_domains(self) -> Iterator[Args]:
        """The first input, with floats in the ranges on which common functions are not NaN.

        First they all share a range, and then each argument has its own. This stream ends.
        """
        first = self._parents[0]
        floats = [at for at in self._everything if not isinstance(self.elements[at], IntegerType)]
        shared = ([each] * len(floats) for each in _DOMAINS)
        own = (each for each in product(_DOMAINS, repeat=len(floats)) if len(set(each)) > 1)
        for ranges in chain(shared, own) if floats else ():
            pairs = zip(floats, ranges, strict=True)
            drawn = {at: self._chance.uniform(a, b, np.shape(first[at])) for at, (a, b) in pairs}
            yield self.with_values(first, drawn)

    def one_scalar(self) -> Iterator[Args]:
        """Each scalar goes through its telling values, while the other arguments stay."""
        for number in count():
            for at in self.scalars:
                telling = self._values.telling(self.elements[at])
                parent = self._parents[0] if number < len(telling) else self._parent()
                yield self.with_values(parent, {at: telling[number % len(telling)]})

    def uniform(self) -> Iterator[Args]:
        """Arrays of one value throughout: first all of them together, then some at a time.

        A scalar of an array's type may start its reduction, so it then gets that value too.
        """
        arrays = [at for at in self._everything if at not in self.scalars]
        kinds = [self.elements[at] for at in arrays]
        starts = [at for at in self.scalars if self.elements[at] in kinds and at not in self.bounds]
        for number in count():
            some = arrays if number < _ENDS else self._some(arrays)
            pools = self._values.ends if number < 2 * _ENDS else self._values.telling
            for group in [some, some + starts][: 1 + bool(starts and number < _ENDS)]:
                drawn = {at: np.take(pools(self.elements[at]), number, mode="wrap") for at in group}
                yield self.with_values(self._parents[0], drawn)

    def one_peak(self) -> Iterator[Args]:
        """An array has its greatest or least value at one index, so that a maximum or a minimum
        that skips this index shows. It lies at an end, or at a constant of the program."""
        first = self._parents[0]
        arrays = [at for at in self._everything if np.size(first[at]) > _SHORT_ARRAY]
        for number in count():
            changes = {}
            for at in arrays:
                shape, element = np.shape(first[at]), self.elements[at]
                marks = (n + step for n in (*shape, *self._values.integers) for step in (-1, 0))
                places = list(dict.fromkeys(n for n in (0, *marks) if 0 <= n < max(shape)))
                place = places[number // 2] if number // 2 < len(places) else None
                place = self._chance.integers(max(shape)) if place is None else place
                peak = self._values.peak(element, is_high=number % 2 == 0)
                changes[at] = np.where((np.indices(shape) == place).any(0), peak, first[at])
            yield self.with_values(first, changes)

    def every_value(self) -> Iterator[Args]:
        """The arrays run through their telling values, each at its own pace so that pairs vary."""
        first = self._parents[0]
        for number in count():
            changes = {}
            for at in (each for each in self._everything if each not in self.scalars):
                telling, size = self._values.telling(self.elements[at]), np.size(first[at])
                places = np.arange(size).reshape(np.shape(first[at])) + number * size
                changes[at] = telling[(places + at * (places // len(telling))) % len(telling)]
            floats = {at: each for at, each in changes.items() if each.dtype.kind not in "iu"}
            yield self.with_values(first, floats if number % 2 and floats else changes)

    def small_counters(self) -> Iterator[Args]:
        """Loops of no trips and of one, negative bounds, and indices up to the ends of buffers."""
        for number in count():
            parent = self._parent()
            sizes = [size + step for a in parent for size in np.shape(a) for step in (0, -1)]
            within = range(max(sizes, default=40) + 1)
            offsets = [0, *(abs(n) for n in self._values.integers if abs(n) in within)][:4]
            pools = [range(-3, 5), [0, 1, *sizes], within, self._sizes(), offsets]
            pool = pools[number % len(pools)]
            some = self._counters if number % 3 == 0 else self._some(self._counters)
            drawn = self._chance.choice(pool, len(some))
            drawn = np.sort(drawn) if number % 8 == 0 else drawn
            yield self.with_values(parent, dict(zip(some, drawn, strict=True)))

    def equal_operands(self) -> Iterator[Args]:
        """One argument takes another's values, wholly or in part, or their negation."""
        for number in count():
            parent = self._parent()
            first, second = self._chance.choice(len(parent), 2, replace=False)
            if self.elements[first] != self.elements[second] or not np.size(parent[first]):
                yield parent
                continue
            copied = np.resize(parent[first], np.shape(parent[second]))
            if number % 4 == 3 and copied.dtype != bool:
                copied = -copied
            keeps = self._chance.random(copied.shape) < 0.5 * (number % 2 and copied.size > 1)
            yield self.with_values(parent, {second: np.where(keeps, parent[second], copied)})

    def mixed(self) -> Iterator[Args]:
        """Some arguments each change in a way of their own."""
        while True:
            parent = self._parent()
            some = self._some(self._everything)
            yield self.with_values(parent, {at: self._changed(parent, at) for at in some})

    def _changed(self, parent: Args, at: int) -> Any:
        chance, old = self._chance, np.asarray(parent[at])
        drawn = self._draw(parent, at, int(chance.integers(1000)))
        if old.size < 2:
            return drawn
        match chance.integers(6):
            case 0:
                return drawn.flat[0]
            case 1:  # indices stay in range, but repeat
                return chance.choice(old.ravel(), old.shape)
            case 2:
                ordered = old.ravel()[np.argsort(old.real.astype(float), None)]
                return ordered[:: chance.choice((1, -1))].reshape(old.shape)
            case 3:
                ends = np.isin(np.arange(old.size), (0, old.size - 1)).reshape(old.shape)
                return np.where(ends & (chance.random(old.shape) < 0.7), drawn, old)
        return drawn

    def other_shapes(self) -> Iterator[Args]:
        """Empty, single, unequal, and at and around multiples of the program's steps."""
        plans = [(), (1,), (0,), (0, 2, 3), (1, 2, 3), (2,)]
        for number in count():
            pool = plans[number // 2] if number % 2 and number // 2 < len(plans) else ()
            made = (self._of_sizes(pool or self._sizes(), number) for _ in range(8))
            yield next(filter(None, made), self._parents[0])

    def one_long_size(self) -> Iterator[Args]:
        """One dynamic size is long, while the others are short enough to run quickly. First it
        is the same axis of every argument, since a loop may walk them together."""
        drawn = count()
        self._shapes.drawn(self._arguments, lambda: min(next(drawn) + 1, _SHORT_SIZE))
        rank = max((shape_of(each.type) or ()).count(None) for each in self.parameters)
        periods = dict.fromkeys([max(rank, 1), max(next(drawn), 1)])
        places = [(period, at) for period in periods for at in reversed(range(period))]
        for (period, place), size in cycle(product(places, self._long_sizes())):
            sizes = cycle(size if at == place else _SHORT_SIZE for at in range(period))
            yield self._of_drawn_sizes(sizes.__next__, size, 0) or self._parents[0]

    def _of_sizes(self, pool: Sequence[int], number: int) -> Args | None:
        chance, common = self._chance, int(self._chance.choice(pool))
        return self._of_drawn_sizes(
            lambda: common if number % 3 == 2 else int(chance.choice(pool)), common, number
        )

    def _of_drawn_sizes(self, draw: Callable[[], int], common: int, number: int) -> Args | None:
        """`None` if it would be too large. The `number` picks what the integer arguments become."""
        if not (drawn := self._shapes.drawn(self._arguments, draw)):
            return None
        shapes, ends = drawn
        for at, each in enumerate(self.parameters):
            if shape_of(each.type) is None:  # of any rank
                shapes[at] = tuple(draw() for _ in range(self._chance.integers(1, 4)))
        shortest = min((n for shape in shapes for n in shape), default=common)
        sizes = {at: ends[at] if number % 4 == 0 else min(ends[at], shortest) for at in self.bounds}
        if number % 6 == 2 and self._counters:
            # A flat buffer may hold a matrix, of which the integers are the sizes and strides.
            sizes = dict.fromkeys(self._counters, common)
            pairs = zip(shapes, self.parameters, strict=True)
            shapes = [(common**2,) if shape_of(p.type) == (None,) else shape for shape, p in pairs]
        most = max(_MOST_ELEMENTS, *map(np.size, self._parents[0]))
        if max(map(math.prod, shapes)) > most:
            return None
        first = [np.asarray(self._parents[0][at]) for at in self._everything]
        are_indices = all(a.min(initial=0) >= 0 for a in first if a.dtype.kind == "i" and a.ndim)
        limit = max(shortest, 1) if are_indices or number % 2 else None
        try:
            return arguments_of_shapes(self.parameters, shapes, limit, sizes)
        except WorkbenchError:
            return None

    def _sizes(self) -> list[int]:
        """For one of the program's steps: a part of a tile, whole ones, and one more or less."""
        steps = [abs(n) for n in self._values.integers if 1 < abs(n) < _LONGEST_LOOP]
        step = int(self._chance.choice(steps or _TYPICAL_STEPS))
        return [step, step + 1, step - 1, 2 * step, 2 * step + 1, 3 * step + 2, 2, 5]

    def spread_out(self) -> Iterator[Args]:
        """Memrefs get gaps and an offset where their types leave those open."""
        for number in count():
            parent = self._parents[0] if number < 2 else self._parent()
            pairs = zip(parent, self.parameters, strict=True)
            yield tuple(self._spread(value, each.type, number % 2 == 1) for value, each in pairs)

    def _spread(self, value: Any, type_: Type, is_transposed: bool) -> Any:
        if not (fixed := _layout_of(type_)) or None not in fixed:
            return value
        offset, *strides = fixed
        axes, span = range(len(strides)), 1
        for axis in axes if is_transposed and not any(strides) else axes[::-1]:
            gap = 0 if any(fixed[1 : axis + 1]) else int(self._chance.integers(1, 4))
            strides[axis] = stride = strides[axis] or span + gap
            span = max(span, abs(stride) * np.shape(value)[axis])
        offset = int(self._chance.integers(1, 8)) if offset is None else offset
        return strided(value, offset, [each or 0 for each in strides])

    def _draw(self, parent: Args, at: int, number: int) -> Any:
        return self._values.draw(self.elements[at], np.shape(parent[at]), number)

    def _parent(self) -> Args:
        return self._parents[int(self._chance.integers(len(self._parents)))]

    def _some(self, positions: Sequence[int]) -> list[int]:
        amount = min(int(self._chance.geometric(0.5)), len(positions))
        return [int(at) for at in self._chance.choice(positions, amount, replace=False)]


def _mere_numbers(function: Op, arguments: Sequence[Value]) -> Iterator[Value]:
    """The arguments of `index` elements from which no size, bound or subscript is computed."""
    ops = list(function.walk())
    for argument in (each for each in arguments if isinstance(element_of(each.type), IndexType)):
        made, uses = {argument}, list[Value]()
        for op in (each for each in ops if not made.isdisjoint(each.operands)):
            made.update(each for each in op.results if isinstance(element_of(each.type), IndexType))
            if not op.name.startswith(_ON_NUMBERS):
                uses += op.operands[_DATA_OPERANDS.get(op.name, 0) :]
        if made.isdisjoint(uses):
            yield argument


def _takes_extremum(op: Op) -> bool:
    """Whether it picks the greater or the lesser of data, and not of indices."""
    words = f"{op.name} {op.attributes.get('kind', '')} {op.attributes.get('op', '')}"
    is_on_data = bool(op.operands) and not isinstance(element_of(op.operands[-1].type), IndexType)
    return is_on_data and any(word in words for word in ("max", "min", "select"))


def _layout_of(type_: Type) -> tuple[int | None, ...]:
    """The offset and then the strides that the type fixes. A tensor fixes none of its buffer's."""
    if isinstance(type_, TensorType) and type_.shape is not None:
        return (None,) * (1 + len(type_.shape))
    if isinstance(type_, MemRefType) and type_.strides is not None:
        return (type_.offset, *type_.strides)
    return ()


def _is_whole(element: Any) -> bool:
    return isinstance(element, IntegerType) and element.width > 1


def in_turn(streams: Sequence[Iterator[Args]]) -> Iterator[Args]:
    return (next(stream) for stream in cycle(streams))
