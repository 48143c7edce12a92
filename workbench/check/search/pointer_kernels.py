"""Inputs for kernels on bare pointers, whose integers say how far their buffers reach.

Their masks matter only at a ragged edge, and a lost mask shows only if the buffer ends there.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from workbench.check.replay import Trial, observed
from workbench.check.search.inputs import Args
from workbench.ir.model import Op, Value
from workbench.running.parameters import parameters_of
from workbench.running.seeded_inputs import largest_tile
from workbench.runs.probe import Probe

_FEWEST_TO_SHRINK = 4
_LEAST_SIZE = 3


def smaller_problems(function: Op, args: Args) -> list[Args]:
    """The same buffers and strides, with each size cut to an uneven part of one tile.

    A pipelined loop starts its first trips ahead of time. So where sizes end loops, there are two
    more problems: the least, and one whose loops make no trip.
    """
    tile = largest_tile(function)
    ragged, least, empty = list(args), list(args), list(args)
    users: defaultdict[Value, list[Op]] = defaultdict(list)
    for op in function.walk():
        for operand in op.operands:
            users[operand].append(op)
    has_loops = False
    for at, parameter in enumerate(parameters_of(function)):
        given, unit = np.asarray(args[at]), parameter.multiple_of
        is_count = not given.ndim and given.dtype.kind in "iu" and given >= _FEWEST_TO_SHRINK
        if is_count and (uses := _uses_as_size(function.regions[0][0].arguments[at], users)):
            units, number = min(int(given), tile) * 3 // 4 // unit, given.dtype.type
            ragged[at] = number(unit * max(units - 1 + units % 2, 1))
            least[at] = number(unit * -(-_LEAST_SIZE // unit))
            empty[at] = number(0) if "scf.for" in uses else least[at]
            has_loops |= "scf.for" in uses
    return [tuple(each) for each in ((ragged, least, empty) if has_loops else (ragged,))]


def _uses_as_size(argument: Value, users: defaultdict[Value, list[Op]]) -> set[str]:
    """A size ends a loop or is compared with an index, where a stride is first multiplied."""
    reached, pending, uses = {argument}, [argument], set()
    while pending:
        for op in users[pending.pop()]:
            if op.name == "arith.cmpi":
                if not any(map(_is_constant, op.operands)):
                    uses.add(op.name)
            elif op.name == "scf.for":
                if op.operands[1] in reached:
                    uses.add(op.name)
            elif op.name != "arith.muli" and not op.name.endswith("addptr"):
                pending += set(op.results) - reached
                reached |= set(op.results)
    return uses


def _is_constant(value: Value) -> bool:
    return isinstance(value.owner, Op) and value.owner.name == "arith.constant"


def cut_to_footprint(trial: Trial) -> Args:
    """Its arguments, with each buffer ending after the last element that the input touches."""
    request = replace(trial.witness.request(trial.stage), probe=Probe(footprint=True))
    extents, args = observed(trial.runner.run(trial.stage, request)).extents, trial.witness.args
    cut = {id(args[at]): np.ravel(args[at]) for at in extents}
    for at, end in extents.items():
        cut[id(args[at])] = cut[id(args[at])][: -(-end // args[at].itemsize)]
    return tuple(cut.get(id(each), each) for each in args)
