"""Decides which loops are written out, and hands a running one over to its written form."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from workbench.interpreter.engine.definitions import Region
from workbench.interpreter.fast.scalar import (
    access,  # noqa: F401  (templates)
    control,
    graph,
    reals,  # noqa: F401  (templates)
)
from workbench.interpreter.fast.scalar.numbers import to_numpy, to_python
from workbench.interpreter.fast.scalar.source import Source
from workbench.ir.model import Block, Op, Value, values_in
from workbench.ir.types import TensorType, VectorType

if TYPE_CHECKING:
    from workbench.interpreter.engine.machine import Machine

_LARGEST_ARRAY = 2**16
"""Written code holds each value until its function ends."""
_HAND_ARRAYS_ON = ("tensor.insert", "tensor.empty", "scf.for", "affine.for", "scf.while", "scf.if")
_BRANCHES = ("cf.br", "cf.cond_br", "llvm.br", "llvm.cond_br", "cf.switch", "llvm.switch")


@dataclass(frozen=True)
class Written:
    """A function that takes where to start, and then `inputs`."""

    function: Region
    inputs: list[Value]
    outputs: list[Value]

    def run(self, start: Any, known: Mapping[Value, Any]) -> tuple[Any, ...]:
        given = [to_python(value.type)(known.get(value)) for value in self.inputs]
        pairs = zip(self.outputs, self.function(start, *given), strict=True)
        return tuple(to_numpy(value.type)(held) for value, held in pairs)


class HotCode:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.suits = cache(self._suits)
        self.function = cache(self._function)
        self.loop = cache(self._loop)
        self.graph = cache(self._graph)

    def _suits(self, op: Op) -> bool:
        """Whether its regions can be written out. Only the host, running alone, may enter them."""
        ops = list(op.walk())
        return not (
            any(value in self._machine.watchers for each in ops for value in values_in(each))
            or any(each.successors and each.name not in _BRANCHES for each in ops)
            or any(map(_makes_large_array, ops))
        )

    def _function(self, function: Op) -> Region:
        """It takes and gives values as written code holds them."""
        blocks, source = function.regions[0], Source(self._machine)
        source.line("at = 0")
        graph.BlockGraph(source, graph.heads_of(blocks)).write()
        return source.function(source.names(blocks[0].arguments))

    def _loop(self, op: Op) -> Written:
        """It starts from the loop's `carried` values, and all but a `while` take their trips."""
        captures = [v for blocks in op.regions for v in self._machine.compiler.captures(blocks)]
        loop = self._machine.loops.get(op)

        def write(source: Source) -> None:
            (control.over_trips if loop else control.repeated)(source, op)
            source.line(f"return ({source.names(op.results)})")

        carried = loop.carried if loop else op.regions[0][0].arguments
        return self._written("trips", captures + carried, op.results, write)

    def _graph(self, first: Block) -> tuple[Written, list[Block]]:
        """It starts at any of the heads, by its number."""
        blocks = first.region
        heads, compiler = graph.heads_of(blocks), self._machine.compiler
        inputs = [value for block in blocks for value in compiler.needs(block)]
        inputs += [value for head in heads for value in head.arguments]
        ends = [block.ops[-1] for block in blocks if not block.ops[-1].successors]
        outputs = max((end.operands for end in ends), key=len, default=[])
        return self._written(
            "at", inputs, outputs, lambda s: graph.BlockGraph(s, heads).write()
        ), heads

    def _written(
        self,
        start: str,
        inputs: Sequence[Value],
        outputs: list[Value],
        write: Callable[[Source], None],
    ) -> Written:
        write(source := Source(self._machine))
        varying = [value for value in dict.fromkeys(inputs) if not source.is_constant(value)]
        return Written(source.function(f"{start}, {source.names(varying)}"), varying, outputs)


def _makes_large_array(op: Op) -> bool:
    if op.name in _HAND_ARRAYS_ON:
        return False
    shapes = [v.type.shape for v in op.results if isinstance(v.type, VectorType | TensorType)]
    return any(s is None or math.prod(n or math.inf for n in s) > _LARGEST_ARRAY for s in shapes)
