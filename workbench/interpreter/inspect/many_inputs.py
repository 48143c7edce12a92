"""Runs a function of scalars and vectors on many inputs at once, along a leading axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.interpreter.dialects.llvm import abi
from workbench.interpreter.engine.machine import Machine
from workbench.interpreter.engine.process import raise_recursion_limit
from workbench.interpreter.engine.site import Position, Site
from workbench.interpreter.inspect.probing import Prober
from workbench.interpreter.numeric.values import rank_of, split
from workbench.interpreter.representations import as_parameter, as_result
from workbench.ir.types import shape_of
from workbench.lowering.stage import Stage
from workbench.runs.convention import convention_of
from workbench.runs.entry import own_signature
from workbench.runs.probe import Observations, Probe
from workbench.runs.request import RunRequest, Unsupported
from workbench.runs.result import Trap

_MOST_RESTARTS = 8


@dataclass(frozen=True)
class ManyResults:
    results: list[NDArray[Any]]
    undefined: list[NDArray[np.bool_]]
    faulted: NDArray[np.bool_]
    """For each input. Its results then mean nothing."""
    observed: Observations


class _Machine(Machine):
    """Remembers the condition that it last searched, which after a fault tells who faulted."""

    asked: tuple[Any, int] = np.False_, 0

    def find_first(self, condition: Any, rank: int) -> Position | None:
        if condition is not np.True_:
            self.asked = condition, rank
        return super().find_first(condition, rank)


def run_many(stage: Stage, entry: str | None, args: Sequence[Any], probe: Probe) -> ManyResults:
    """Each of `args` has one row for each input. A fault stops only the inputs that have it.

    Raises `Unsupported` if the function cannot run so, or not within the probe's limits.
    """
    convention = convention_of(stage, entry)
    function, original, types = convention.function, convention.original, convention.buffered
    machine = _Machine(stage, RunRequest(entry=entry))
    prober, op = Prober(machine, probe), Site(function, machine)
    faulted = np.zeros(len(args[0]), bool)
    try:
        with raise_recursion_limit, np.errstate(all="ignore"):
            call = machine.function(function)
            machine.compile_pending()
            values = list(map(as_parameter, args, original.inputs, types.inputs))
            words = abi.passed(op, values, types.inputs, own_signature(function).inputs)
            returned = _call_past_faults(machine, call, words, faulted)
            if function.name == "llvm.func":
                items = returned[0].items if len(types.results) > 1 else returned
                returned = [abi.from_llvm(op, *p) for p in zip(items, types.results, strict=True)]
            results, undefined = [], []
            for value, was, now in zip(returned, original.results, types.results, strict=True):
                data, where = split(as_result(value, was, now))
                shape: Any = (len(faulted), *(shape_of(was) or ())[: rank_of(was)])
                results.append(np.broadcast_to(data, shape))
                undefined.append(np.broadcast_to(False if where is None else where, shape))
        return ManyResults(results, undefined, faulted, prober.finish())
    except (Trap, ValueError, TypeError, IndexError, AttributeError, RecursionError) as error:
        raise Unsupported(f"@{function.symbol} cannot run on many inputs at once.") from error
    finally:
        machine.release()


def _call_past_faults(machine: _Machine, call: Any, words: list[Any], faulted: Any) -> list[Any]:
    for _ in range(_MOST_RESTARTS):
        with machine.widen_batch([faulted.size]), machine.restrict_to(~faulted):
            try:
                return list(call(*words))
            except Trap as trap:
                condition, rank = machine.asked
                if trap.fault.kind == "timeout":
                    raise
                own = np.any(condition, tuple(range(-min(rank, np.ndim(condition)), 0)))
                faulted |= np.any(np.atleast_1d(own), tuple(range(np.ndim(own) - 1)))
                if faulted.all():
                    raise
    raise Unsupported("Too many of the inputs fault.")
