"""Loops over the elements of arrays in the sandbox, and moves of values between its places."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np

from workbench.interpreter.fast.wasm import elements
from workbench.interpreter.fast.wasm.code import Expr, Unsuited, WasmFunction, compare, number
from workbench.interpreter.fast.wasm.elements import SIMD_BYTES, read_bytes, size_of, write_bytes
from workbench.interpreter.fast.wasm.frame import FixedPlaces
from workbench.interpreter.fast.wasm.values import (
    Descriptor,
    Held,
    Lanes,
    Opaque,
    Record,
    form_of,
    leaves_of,
)
from workbench.ir.types import Type

Point = Sequence[Expr]
_UNROLLED = 4


@dataclass(frozen=True)
class ArrayView:
    """Elements at an address plus multiples of the strides, which count bytes."""

    address: Expr
    strides: Sequence[Expr]
    type: Type

    @classmethod
    def row_major(cls, address: Expr, sizes: Point, type_: Type) -> ArrayView:
        steps = [math.prod(sizes[axis + 1 :], start=number(1)) for axis in range(len(sizes))]
        return cls(address, [step * size_of(type_) for step in steps], type_)

    def at(self, point: Point) -> Expr:
        return sum((i * n for i, n in zip(point, self.strides, strict=False)), self.address)

    def along(self, dims: Sequence[int | None]) -> ArrayView:
        """Makes a view whose axes run along these dimensions; `None` broadcasts."""
        return replace(self, strides=[number(0) if d is None else self.strides[d] for d in dims])


class Arrays:
    def __init__(self, code: WasmFunction, frame: FixedPlaces, shares_code: bool) -> None:
        self.code, self.frame, self._shares_code = code, frame, shares_code
        self.fuel = code.variable()
        """How many steps are left before Python gets a turn."""

    def spend(self, steps: Expr) -> None:
        self.code.set((self.fuel, self.fuel - steps))

    def scalar(self, held: Held) -> Expr:
        if isinstance(held, Expr):
            return held
        if not isinstance(held, Lanes) or held.shape:
            raise Unsuited
        address = int(self.frame.place(held).addresses)
        return replace(elements.load(self.code, number(address), held.type), cell=address)

    def lanes(self, held: Held) -> Lanes:
        """Returns a vector as it is, and puts a scalar in memory."""
        if isinstance(held, Lanes):
            return held
        if not isinstance(held, Expr):
            raise Unsuited
        if held.cell is not None:
            return Lanes(np.int64(held.cell), held.type)
        cell = self.frame.lanes((), held.type)
        elements.store(self.code, number(cell.addresses), held)
        return cell

    def keep(self, held: Held) -> Held:
        if isinstance(held, Record):
            return replace(held, fields=tuple(map(self.keep, held.fields)))
        return self.code.let(held) if isinstance(held, Expr) else held

    def spill(self, held: Held) -> Held:
        """Puts a value where Python can read it."""
        if isinstance(held, Record):
            return replace(held, fields=tuple(map(self.spill, held.fields)))
        if isinstance(held, Opaque) or (isinstance(held, Expr) and held.constant is not None):
            return held
        return self.frame.place(self.lanes(held))

    def fetch(self, held: Held, is_regular: bool = False) -> Held:
        """Loads the scalars of a value that Python has written."""
        if type(held) is Record:
            return replace(held, fields=tuple(self.fetch(x, is_regular) for x in held.fields))
        if isinstance(held, Record):
            fields = [self.fetch(field, is_regular=True) for field in held.fields]
            if is_regular and isinstance(held, Descriptor):
                fields[0] = number(0)
            return replace(held, fields=tuple(fields))
        if not isinstance(held, Lanes) or held.shape:
            return held
        return replace(self.scalar(held), note="") if is_regular else self.scalar(held)

    def variable(self, type_: Type, has_note: bool = True) -> Held:
        """Makes a place to `assign` values of a type to."""
        if (form := form_of(type_)) is None:
            raise Unsuited
        return self.frame.cells(form, lambda each, may: self.code.variable(each, may and has_note))

    def assign(self, targets: Sequence[Held], sources: Sequence[Held]) -> None:
        """Assigns to variables all at once. A tensor's elements are not copied."""
        pairs = [
            pair
            for target, source in zip(targets, sources, strict=True)
            for pair in zip(leaves_of(target), leaves_of(source), strict=True)
        ]
        scalars = [(to, x) for to, x in pairs if isinstance(to, Expr) and to.constant is None]
        vectors = [(to, self.lanes(x)) for to, x in pairs if isinstance(to, Lanes)]
        self.code.set(*[(target, self.scalar(source)) for target, source in scalars])
        vectors = [(to, x) for to, x in vectors if not np.array_equal(to.addresses, x.addresses)]
        low = min((to.addresses.min() for to, _ in vectors), default=0)
        high = max((to.addresses.max() for to, _ in vectors), default=0)
        for at, (target, source) in enumerate(vectors):
            if np.any((source.addresses >= low) & (source.addresses <= high)):
                vectors[at] = (
                    target,
                    self.gather(source, self.frame.lanes(source.shape, source.type)),
                )
        for target, source in vectors:
            self.gather(source, target)

    def gather(self, source: Lanes, target: Lanes) -> Lanes:
        """Copies a vector's elements, wherever they lie, to a target in row-major order."""
        source, size = self.frame.place(source), size_of(source.type)
        if strided := self._strided(source):
            self.copy(self.array(target), strided, sizes_of(source))
            return target
        if source.addresses.ndim > 1 and all(_is_strided(row) for row in source.addresses):
            for row, to in zip(source.addresses, target.addresses, strict=True):
                self.gather(Lanes(row, source.type), Lanes(to, source.type))
            return target
        table, flat = (
            self.frame.constant(source.addresses.ravel(), number(0).type),
            target.addresses,
        )
        origins, to = self.array(table), self.array(Lanes(np.ravel(flat), target.type))
        with self.kernel(count := sizes_of(table)), self.nest(count) as point:
            origin = self.code.let(Expr(read_bytes(origins.at(point), 8)))
            self._move(to.at(point), origin, size)
        return target

    def array(self, held: Held) -> ArrayView:
        """Returns a vector or a scalar as a strided array, after a copy if it is none."""
        lanes = self.frame.place(self.lanes(held))
        room = self.frame.lanes
        return self._strided(lanes) or self.array(self.gather(lanes, room(lanes.shape, lanes.type)))

    def _strided(self, lanes: Lanes) -> ArrayView | None:
        if not _is_strided(lanes.addresses):
            return None
        first = number(int(lanes.addresses.flat[0]))
        if self._shares_code:  # so that the address becomes a parameter
            first = Expr(self.code.keep("i64", first.text))
        return ArrayView(first, list(map(number, _steps(lanes.addresses))), lanes.type)

    @contextmanager
    def kernel(self, sizes: Point) -> Iterator[None]:
        """Encloses the loops of one op over these sizes. They may guard, but not hand over."""
        count = math.prod(sizes, start=number(1))
        if count.constant is None or count.constant >= SIMD_BYTES:
            self.spend(Expr(f"(i64.shr_u {count} (i64.const 2))"))
        with self.code.outlined() if self._shares_code else ExitStack():
            yield

    @contextmanager
    def nest(self, sizes: Point, step: int = 1) -> Iterator[Point]:
        """Opens a loop for each size, and gives their counters. The last has the `step`."""
        steps = [*[1] * (len(sizes) - 1), step]
        with ExitStack() as loops:
            yield [
                number(0)
                if size.constant == step
                else loops.enter_context(self.code.count(number(0), size, number(step)))
                for size, step in zip(sizes, steps, strict=False)
            ]

    def points(self, sizes: Point, step: int = 1) -> Iterator[Point]:
        """As `nest`, but unrolls the last loop if it is short."""
        last = sizes[-1].constant if sizes else None
        if last is None or last > _UNROLLED * step:
            with self.nest(sizes, step) as point:
                yield point
            return
        with self.nest(sizes[:-1]) as outer:
            for at in range(0, last, step):
                yield [*outer, number(at)]

    def copy(
        self, target: ArrayView, source: ArrayView, sizes: Point, is_read: bool = False
    ) -> None:
        """Copies elements with their notes. A read guards against those never written."""
        with self.kernel(sizes):
            self.copy_in_kernel(target, source, sizes, is_read)

    def copy_in_kernel(
        self, target: ArrayView, source: ArrayView, sizes: Point, is_read: bool
    ) -> None:
        step, size = _chunk([target, source], sizes)
        for point in self.points(sizes, step):
            to, origin = (self.code.let(array.at(point)) for array in (target, source))
            if is_read:
                self._guard_notes_at(origin, size, only_unset=True)
            self._move(to, origin, size)

    def guard_all_true(self, mask: ArrayView, sizes: Point) -> None:
        """Inside a kernel, guards against an `i1` that is false or undefined."""
        step = min(_chunk([mask], sizes)[0], 8)
        ones = int.from_bytes(b"\1" * step)
        for point in self.points(sizes, step):
            self._guard_notes_at(mask.at(point), step, only_unset=False)
            self.code.guard(compare("ne", Expr(read_bytes(mask.at(point), step)), ones))

    def _move(self, to: Expr, origin: Expr, size: int) -> None:
        for memory in ("$data", "$notes"):
            self.code.add(write_bytes(to, size, read_bytes(origin, size, memory), memory))

    def copy_bytes(self, target: Expr, source: Expr, size: Expr) -> None:
        operands = " ".join(map(elements.narrow, (target, source, size)))
        self.code.add(
            *(f"(memory.copy {memory} {memory} {operands})" for memory in ("$data", "$notes"))
        )
        self.spend(Expr(f"(i64.shr_u {size} (i64.const 6))"))

    def guard_notes(self, array: ArrayView, sizes: Point, only_unset: bool = True) -> None:
        """Hands the op over if an element was never written, or else if it is undefined at all."""
        step, size = _chunk([array], sizes)
        with self.kernel(sizes):
            for point in self.points(sizes, step):
                self._guard_notes_at(array.at(point), size, only_unset)

    def _guard_notes_at(self, address: Expr, size: int, only_unset: bool) -> None:
        notes, bits = read_bytes(address, size, "$notes"), 0x0101010101010101 if only_unset else -1
        if size == SIMD_BYTES:
            self.code.guard(f"(v128.any_true (v128.and {notes} (v128.const i64x2 {bits} {bits})))")
        else:
            self.code.guard(f"(i64.ne (i64.and {notes} {number(bits)}) (i64.const 0))")

    def map(
        self,
        function: Callable[..., Expr],
        target: ArrayView,
        sources: Sequence[ArrayView],
        sizes: Point,
    ) -> None:
        """Stores `function(*elements)` at each point, for several at once if it allows that."""
        code, start = self.code, len(self.code.lines)
        lane = max(size_of(each.type) for each in (target, *sources))
        step = SIMD_BYTES // lane
        if _chunk([target], sizes)[0] % step == 0 and all(
            x.strides[-1].constant in (0, size_of(x.type)) for x in sources
        ):
            with suppress(Unsuited), self.kernel(sizes):
                for point in self.points(sizes, step):
                    values = [
                        elements.load_wide(
                            code, x.at(point), x.type, lane, is_splat=not x.strides[-1].constant
                        )
                        for x in sources
                    ]
                    elements.store(code, target.at(point), code.let(function(*values)))
                return
            del code.lines[start:]
        with self.kernel(sizes), self.nest(sizes) as point:
            values = [elements.load(code, x.at(point), x.type) for x in sources]
            elements.store(code, target.at(point), function(*values))

    def fold(
        self,
        function: Callable[..., Expr],
        total: ArrayView,
        sources: Sequence[ArrayView],
        sizes: Point,
    ) -> None:
        """Updates one element to `function(it, *elements)` at each point, in a register."""
        code = self.code
        with self.kernel(sizes):
            running = code.variable(total.type, has_note=True)
            code.set((running, elements.load(code, total.address, total.type)))
            with self.nest(sizes) as point:
                values = [elements.load(code, x.at(point), x.type) for x in sources]
                code.set((running, function(running, *values)))
            elements.store(code, total.address, running)


def sizes_of(lanes: Lanes) -> list[Expr]:
    return list(map(number, lanes.shape))


def _steps(addresses: np.ndarray) -> list[int]:
    first, flat, shape = int(addresses.flat[0]), addresses.flat, addresses.shape
    places = (math.prod(shape[axis + 1 :]) * (size > 1) for axis, size in enumerate(shape))
    return [int(flat[place]) - first for place in places]


def _is_strided(addresses: np.ndarray) -> bool:
    if addresses.size < 3:
        return True
    steps = enumerate(_steps(addresses))
    return all((np.diff(addresses, axis=axis) == step).all() for axis, step in steps)


def _chunk(arrays: Sequence[ArrayView], sizes: Point) -> tuple[int, int]:
    """How many elements of these arrays can be moved as one, and their bytes."""
    size = size_of(arrays[0].type)
    if sizes and sizes[-1].constant and all(x.strides[-1].constant == size for x in arrays):
        chunk = math.gcd(sizes[-1].constant * size, SIMD_BYTES)
        return chunk // size, chunk
    return 1, size
