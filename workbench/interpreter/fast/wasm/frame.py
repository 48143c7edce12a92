"""The fixed places in the sandbox at which one compiled loop keeps its vectors and constants."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.llvm.layout import DataLayout
from workbench.interpreter.fast.wasm.code import I64, Unsuited, number
from workbench.interpreter.fast.wasm.elements import SIMD_BYTES, size_of
from workbench.interpreter.fast.wasm.sandbox import HEAP_START
from workbench.interpreter.fast.wasm.values import (
    Descriptor,
    Held,
    Lanes,
    Opaque,
    Record,
    TensorRef,
    field_forms,
    static_fields,
)
from workbench.interpreter.numeric.values import Undefined
from workbench.ir.types import MemRefType, TensorType, Type, dtype_of, element_of
from workbench.runs.result import Fault


class FixedPlaces:
    def __init__(self, start: int) -> None:
        self.top = start
        self.constants: list[tuple[Lanes, Any]] = []
        """What to write before the loop first runs."""
        self.tables: dict[int, Any] = {}
        self.flags: list[int] = []
        """Words to clear each time that the loop is entered."""
        self._poisons: list[Callable[[], int]] = []

    def reserve(self, size: int) -> int:
        address, self.top = self.top, self.top + size + -size % SIMD_BYTES
        if self.top > HEAP_START:
            raise Unsuited
        return address

    def flag(self) -> int:
        self.flags.append(self.reserve(8))
        return self.flags[-1]

    def lanes(self, shape: Sequence[int], type_: Type = I64) -> Lanes:
        """Makes room for a vector, in row-major order."""
        count, size = math.prod(shape), size_of(type_)
        return Lanes(
            (self.reserve(count * size) + size * np.arange(count)).reshape(shape)[()], type_
        )

    def constant(self, value: Any, type_: Type) -> Lanes:
        lanes = self.lanes(np.shape(value.data if type(value) is Undefined else value), type_)
        self.constants.append((lanes, value))
        return lanes

    def table(self, rows: Any) -> int:
        """Returns the address of a large array of f64."""
        self.tables[address := self.reserve(rows.nbytes)] = rows
        return address

    def poison(self, cause: Fault, type_: Type) -> int:
        """Returns the negative address that stands for a poison element until `place` is called."""
        placed: list[int] = []

        def place() -> int:
            if not placed:
                value = Undefined(np.zeros((), dtype_of(type_)), np.True_, cause)
                placed.append(int(self.constant(value, type_).addresses))
            return placed[0]

        self._poisons.append(place)
        return -len(self._poisons)

    def place(self, lanes: Lanes) -> Lanes:
        """Gives the poison in a vector real addresses, since code is about to read it."""
        if lanes.addresses.min() >= 0:
            return lanes
        addresses = np.array(lanes.addresses)
        for stand_in in np.unique(addresses[addresses < 0]).tolist():
            addresses[addresses == stand_in] = self._poisons[-1 - stand_in]()
        return replace(lanes, addresses=addresses[()])

    def cells(self, form: Any, scalar: Callable[..., Held] | None = None) -> Held:
        """Makes room for a value of a `form_of` a type.

        `scalar(type, may_be_undefined)` may make its scalars instead.
        """
        if form is None:
            return Opaque()
        if isinstance(form, DataLayout):
            return Record(form, tuple(self.cells(field, scalar) for field in field_forms(form)))
        if isinstance(form, MemRefType | TensorType):
            field = partial(scalar, I64, False) if scalar else partial(self.lanes, ())
            fields = (field() if n is None else number(n) for n in static_fields(form))
            return (Descriptor if isinstance(form, MemRefType) else TensorRef)(form, tuple(fields))
        if scalar and form == element_of(form):
            return scalar(form, True)
        return self.lanes(getattr(form, "shape", ()), element_of(form))
