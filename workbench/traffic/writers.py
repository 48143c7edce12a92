"""Which op and thread wrote an element of a run's output, and which accesses met in a fault."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from workbench.errors import WorkbenchError
from workbench.ir.model import Op, Value
from workbench.ir.types import MemRefType
from workbench.lowering.stage import Stage
from workbench.running.dispatch import origin_of
from workbench.running.outputs import Key
from workbench.runs.result import Actor, Buffer, Fault, Run
from workbench.runs.signatures import signature_record
from workbench.traffic.traffic import Traffic, interpreted, traffic_of

_SEARCHED_LAUNCHES = 4


@dataclass(frozen=True)
class Sighting:
    """An access of which one thread's part touches a given element."""

    actor: Actor
    """With the subgroup and lane that the layout gives, where the level names none."""
    kind: str
    of_thread: NDArray[np.int64]
    of_subgroup: NDArray[np.int64]
    """The offsets of all that the thread, and its whole subgroup, touch in that access."""


class Writers:
    def __init__(self, run: Run) -> None:
        if (origin := origin_of(run)) is None:
            raise WorkbenchError("A run that was loaded from a file has no IR to look into.")
        self.stage: Stage = origin[0]
        self._entry = origin[1].entry
        self._run = interpreted(run)

    def of(self, key: Key, element: tuple[int, ...]) -> Actor | None:
        """`None` if nothing wrote it."""
        kind, position = key
        actor = self._run.last_writer(position, element, kind)
        if actor is None:
            return self._definer(position) if kind == "result" else None
        shape = np.shape((self._run.args if kind == "arg" else self._run.results)[position])
        if actor.workgroup and actor.lane is None:
            seen = sighting(self._run, actor, element, shape)
            return seen.actor if seen else actor
        return actor

    def _definer(self, position: int) -> Actor | None:
        """A result that is a value was made whole, by one op."""
        entry, signature = signature_record(self.stage, self._entry)
        ends = (block.ops[-1] for block in entry.regions[0])
        returns = [op for op in ends if op.name.endswith("return")]
        kind, index = signature.results[position]
        if len(returns) != 1 or kind != "result":
            return None
        returned, is_packed = returns[0].operands, len(signature.buffered.results) > 1
        if is_packed and entry.name == "llvm.func":
            value = _field_of(returned[0], index)
        else:
            value = returned[index]
        if value is None or isinstance(value.type, MemRefType) or not isinstance(value.owner, Op):
            return None
        return Actor(value.owner.name, value.owner.line)


def _field_of(struct: Value, index: int) -> Value | None:
    """The value that was inserted there: an `llvm.func` returns its results as one struct."""
    while isinstance(op := struct.owner, Op) and op.name == "llvm.insertvalue":
        if op.attributes["position"][0] == index:
            return op.operands[1]
        struct = op.operands[0]
    return None


def actors_of(fault: Fault) -> list[Actor]:
    """The other access, which came first, and then the one that faulted."""
    own = Actor(fault.op or "", fault.line or 0, fault.workgroup, fault.subgroup, fault.lane)
    return [fault.other, own] if fault.other else [own]


def sighting(
    run: Run, actor: Actor, element: tuple[int, ...], buffer: Buffer | tuple[int, ...]
) -> Sighting | None:
    """The last access by `actor` to that element of a buffer, given as itself or by its shape."""
    shape = buffer.shape if isinstance(buffer, Buffer) else buffer
    if len(element) != len(shape) or not all(
        0 <= i < n for i, n in zip(element, shape, strict=True)
    ):
        return None
    offset = int(np.ravel_multi_index(element, shape)) if shape else 0
    for launch in list(reversed(range(len(run.launches) or 1)))[:_SEARCHED_LAUNCHES]:
        with suppress(WorkbenchError):  # this launch may have no such workgroup
            traffic = traffic_of(run, actor.workgroup or (0, 0, 0), launch)
            for index, access in reversed(list(enumerate(traffic.accesses))):
                is_there = access.line == actor.line and buffer in (
                    access.buffer,
                    access.buffer.shape,
                )
                if is_there and (seen := _seen_in(traffic, index, actor, offset)):
                    return seen
    return None


def _seen_in(traffic: Traffic, index: int, actor: Actor, offset: int) -> Sighting | None:
    access = traffic.accesses[index]
    if not (access.mask & (access.offsets == offset)).any():
        return None
    each = traffic.elements(index)
    subgroup = each.live & (actor.subgroup is None or each.subgroups == actor.subgroup)
    own = subgroup & (actor.lane is None or each.lanes == actor.lane)
    hits = np.flatnonzero(own & (each.offsets == offset))
    if not hits.size:
        return None
    if traffic.launch:
        lane = int(each.lanes[hits[-1]])
        actor = replace(
            actor, subgroup=int(each.subgroups[hits[-1]]), lane=lane if lane >= 0 else None
        )
    return Sighting(actor, access.kind, each.offsets[own], each.offsets[subgroup])
