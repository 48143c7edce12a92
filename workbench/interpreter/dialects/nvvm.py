"""NVVM's ids, barriers and warp operations: what kernels hold just before they become PTX."""

from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.gpu.ops import ID_OPS
from workbench.interpreter.dialects.gpu.subgroups import shuffled
from workbench.interpreter.dialects.xegpu.lanes import over_lanes
from workbench.interpreter.engine import kernels
from workbench.interpreter.engine.definitions import Meaning, define, elementwise, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.integers import from_bits
from workbench.interpreter.numeric.reductions import combiner
from workbench.interpreter.numeric.values import Aggregate, expand

_ALONG_AXES = {"tid": "thread_id", "ntid": "block_dim", "ctaid": "block_id", "nctaid": "grid_dim"}
_REGISTERS = {
    f"nvvm.read.ptx.sreg.{name}.{letter}": (f"gpu.{id_}", axis)
    for name, id_ in _ALONG_AXES.items()
    for axis, letter in enumerate("xyz")
} | {
    "nvvm.read.ptx.sreg.laneid": ("gpu.lane_id", 0),
    "nvvm.read.ptx.sreg.warpsize": ("gpu.subgroup_size", 0),
}
_REDUCTIONS = {name: name for name in ("add", "and", "or", "xor")}
_REDUCTIONS |= {"max": "maxsi", "min": "minsi", "umax": "maxui", "umin": "minui"}

define("nvvm.barrier0")(kernels.run_barrier)


@prepare(*_REGISTERS)
def special_register(op: Site) -> Meaning:
    name, axis = _REGISTERS[op.name]
    return lambda: np.asarray(ID_OPS[name](kernels.threads_of(op), axis), op.dtype)[()]


@define("nvvm.bar.warp.sync")
def warp_barrier(op: Site, mask: Any) -> None:
    kernels.synchronize_lanes(op)


@prepare("nvvm.barrier")
def barrier(op: Site) -> Meaning:
    if op.operand_types or op.result_types:
        op.unsupported("only a barrier of the whole workgroup is modelled")
    return partial(kernels.run_barrier, op)


@elementwise("nvvm.rcp.approx.ftz.f")
def reciprocal(op: Site) -> Meaning:
    return np.reciprocal


@define("nvvm.redux.sync", effects=True)
def redux(op: Site, value: Any, members: Any) -> Any:
    word = op.attributes["kind"].word
    if (kind := _REDUCTIONS.get(word)) is None:
        op.unsupported(f"its reduction {word} is not modelled")
    combine = combiner(kind, op.type)
    terms = np.where(_taking_part(op, members), _of_every_lane(op, value), combine.identity)
    kernels.synchronize_lanes(op)
    return combine.reduce(terms, [-1], combine.identity)[..., 0]


@define("nvvm.vote.sync", effects=True)
def vote(op: Site, members: Any, predicate: Any) -> Any:
    voters, holds = _taking_part(op, members), _of_every_lane(op, predicate)
    yes, no = voters & holds, voters & ~holds
    some, every = yes.any(-1), ~no.any(-1)
    ballot = from_bits(yes).astype(np.int32)
    outcomes = {"ballot": ballot, "any": some, "all": every, "uni": every | ~some}
    return outcomes[op.attributes["kind"].word]


def _of_every_lane(op: Site, value: Any) -> Any:
    """For each lane, a vector of what all lanes of its warp hold."""
    return over_lanes(op, value, 0)[..., None, :]


def _taking_part(op: Site, members: Any) -> Any:
    """For each lane, a vector of which lanes run and are among the bits of its `members`."""
    lanes = np.arange(kernels.threads_of(op).shape[-1])
    named = (expand(members, 1) >> lanes & 1).astype(bool)
    return named if op.machine.mask is None else named & _of_every_lane(op, op.machine.mask)


@define("nvvm.shfl.sync", effects=True, carries=True)
def shuffle(op: Site, mask: Any, value: Any, offset: Any, limits: Any) -> Any:
    """As PTX's `shfl.sync`: `limits` packs a segment mask above the last lane of a segment."""
    lane = kernels.threads_of(op).lane_id
    offset, limits = op.defined(offset) & 31, op.defined(limits)
    segment, kind = limits >> 8 & 31, op.attributes["kind"].word
    first, last = lane & segment, lane & segment | limits & 31 & ~segment
    sources = {"bfly": lane ^ offset, "up": lane - offset, "down": lane + offset}
    source = sources.get(kind, first | offset & ~segment)
    valid = source >= last if kind == "up" else source <= last
    taken = shuffled(op, value, np.where(valid, source, lane), np.True_)
    return Aggregate((taken, valid), (0, 0)) if op.type.text.startswith("!llvm.struct") else taken
