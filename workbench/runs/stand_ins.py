"""A seeded stand-in for a function that the IR only declares."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.ir.arrays import wrap
from workbench.ir.types import FunctionType, IntegerType, Type, dtype_of, element_of, shape_of

_INTEGER_SPANS = (3, 100, 2**15)
_FLOAT_EDGES = (np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, 2.5)
_KINDS, _IDENTITY = 7, 3
"""Seeds take turns: three give mild numbers, one returns its arguments, and three give edges."""


@dataclass(frozen=True)
class StandIn:
    """Gives made-up results and writes made-up numbers, which are the same in every stage."""

    name: str
    type: FunctionType
    seed: int
    written: tuple[int, ...] = ()
    """The parameters whose buffers it fills."""
    is_ordered: bool = True
    """If passes may not reorder or merge its calls, it answers each call anew. Otherwise its answer
    depends on its arguments alone, and smoothly on floats, so that rounding hardly moves it."""

    def __call__(self, *args: Any, call: int = 0) -> object:
        """`call` counts its earlier calls in this run."""
        arrays = (
            [] if self.is_ordered else [np.asarray(each) for each in args[: len(self.type.inputs)]]
        )
        arrays = [each for at, each in enumerate(arrays) if at not in self.written]
        whole = [each.astype(np.int64).tobytes() for each in arrays if each.dtype.kind in "iub"]
        floats = [each.real.astype(np.float64) for each in arrays if each.dtype.kind not in "iub"]
        phase = sum(np.nansum(np.tanh(each)) / at for at, each in enumerate(floats, 1))
        key = zlib.crc32(b"".join([self.name.encode(), *whole]))
        chance = np.random.default_rng([self.seed, key, call if self.is_ordered else 0])
        for at in self.written:
            args[at][...] = self._made_up(self.type.inputs[at], args[at].shape, chance, phase)
        results = [
            self._made_up(type_, [size or 4 for size in shape_of(type_) or ()], chance, phase)
            for type_ in self.type.results
        ]
        if self.seed % _KINDS == _IDENTITY:  # a function that only hides a value from the passes
            for at, type_ in enumerate(self.type.results):
                if type_ in self.type.inputs:
                    results[at] = np.array(args[self.type.inputs.index(type_)])
        for buffer in args[len(self.type.inputs) :]:  # a pass has made out-parameters of results
            buffer[...] = results.pop(next(at for at, each in enumerate(results) if each.ndim))
        return results[0] if len(results) == 1 else results

    def _made_up(
        self, type_: Type, shape: Any, chance: np.random.Generator, phase: float
    ) -> NDArray[Any]:
        element, dtype = element_of(type_), dtype_of(type_)
        has_edges = self.seed % _KINDS > _IDENTITY and element.text != "index"
        if not isinstance(element, IntegerType):
            mild = 2 * np.sin(chance.uniform(0, 2 * np.pi, shape) + phase)
            share = 0.5 if len(shape) else 0.9
            is_edge = chance.random(shape) < share * (has_edges and dtype.kind == "f")
            return np.asarray(np.where(is_edge, chance.choice(_FLOAT_EDGES, shape), mild), dtype)
        if has_edges:
            top = 2 ** (element.width - 1)
            edges = [0, 1, -1, -top, top - 1, top // 2, int(chance.integers(-top, top))]
            return np.asarray(wrap(np.asarray(chance.choice(edges, shape)), element))
        # The first seed gives small numbers, which can serve as indices.
        span = min(_INTEGER_SPANS[self.seed % 3], 2 ** max(element.width - 1, 1))
        least = -span if self.seed % 3 and element.width > 1 and not element.unsigned else 0
        return np.asarray(chance.integers(least, span, shape)).astype(dtype)
