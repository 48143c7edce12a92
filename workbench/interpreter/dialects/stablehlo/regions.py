"""The regions of scalars that reductions, sorts and scatters carry, run on whole arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import Region, definition_of
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.values import rank_of
from workbench.ir.model import Block, Op
from workbench.ir.types import dtype_of
from workbench.runs.entry import callee_of

ScalarFunction = Callable[..., list[Any]]

_ALSO_ELEMENTWISE = {
    "arith.constant",
    "arith.select",
    "stablehlo.constant",
    "stablehlo.select",
    "stablehlo.bitcast_convert",
}


class _ElementwiseBlocks(dict[Block, bool]):
    """Whether each region's body can run on whole arrays."""


def scalar_function(op: Site, regions: Sequence[Region], index: int = 0) -> ScalarFunction:
    """The region as a function of arrays that broadcast together; results have their shape."""
    region, block = regions[index], op.ir.regions[index][0]
    dtypes = [dtype_of(value.type) for value in block.ops[-1].operands]
    if block not in (is_elementwise := op.machine.state(_ElementwiseBlocks)):
        is_elementwise[block] = _is_elementwise(block.ops, ())

    def at_once(*arrays: Any) -> list[Any]:
        op.machine.tick(op.ir)
        shape = np.broadcast_shapes(*map(np.shape, arrays))
        return [np.broadcast_to(result, shape) for result in region(*arrays)]

    def one_by_one(*arrays: Any) -> list[Any]:
        full = np.broadcast_arrays(*arrays)
        results = [np.empty(full[0].shape, dtype) for dtype in dtypes]
        for at in np.ndindex(full[0].shape):
            op.machine.tick(op.ir)
            for result, value in zip(results, region(*(x[at] for x in full)), strict=True):
                result[at] = value
        return results

    return at_once if is_elementwise[block] else one_by_one


def _is_elementwise(ops: Sequence[Op], callers: tuple[Op, ...]) -> bool:
    for op in ops:
        if any(rank_of(value.type) for value in (*op.operands, *op.results)):
            return False
        if op.name == "func.call":
            callee = callee_of(op)
            if not callee or callee in callers or not callee.regions[0]:
                return False
            if not _is_elementwise(list(callee.children()), (*callers, callee)):
                return False
        elif op is not ops[-1] and not _works_on_arrays(op.name):
            return False
    return True


def _works_on_arrays(name: str) -> bool:
    definition = definition_of(name)
    return name in _ALSO_ELEMENTWISE or bool(definition and definition.elementwise)


def combine_into(
    combine: ScalarFunction, results: Sequence[Any], places: Any, updates: Sequence[Any]
) -> None:
    """`result[place] = combine(result[place], update)`, in order; all arrays are flat.

    Each round takes one update for every place that still has one.
    """
    order = np.argsort(places, kind="stable")
    ordered = places[order]
    turn = np.flatnonzero(np.diff(ordered, prepend=-1))
    ends = np.append(turn[1:], len(order))
    while turn.size:
        at, taken = ordered[turn], order[turn]
        values = combine(*(result[at] for result in results), *(each[taken] for each in updates))
        for result, value in zip(results, values, strict=True):
            result[at] = value
        more = turn + 1 < ends
        turn, ends = turn[more] + 1, ends[more]
