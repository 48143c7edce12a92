"""What the lanes of a subgroup, or the threads of a workgroup, compute together."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.xegpu.lanes import from_lane, over_lanes
from workbench.interpreter.engine import kernels
from workbench.interpreter.engine.definitions import Region, define
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import propagate_undefined
from workbench.interpreter.numeric.reductions import combiner
from workbench.interpreter.numeric.values import rank_of, reshape, select

Combine = Callable[[Any, Any], Any]


def shuffled(op: Site, value: Any, source: Any, valid: Any, rank: int = 0) -> Any:
    """Each lane's value from lane `source`; poison unless that is `valid` and running."""
    kernels.synchronize_lanes(op)
    valid = valid & (source >= 0) & (source < kernels.threads_of(op).shape[-1])
    if op.machine.mask is not None:
        valid = valid & from_lane(op, op.machine.mask, source, 0)
    taken = from_lane(op, value, source, rank)
    if np.all(valid):
        return taken
    own = op.defined(value, rank, np.False_)
    return select(valid, taken, op.undefined(own, "reads a lane that takes no part"), rank)


def source_lane(op: Site, mode: str, offset: Any) -> Any:
    lane = kernels.threads_of(op).lane_id
    return {"xor": lane ^ offset, "up": lane - offset, "down": lane + offset, "idx": offset}[mode]


@define("gpu.shuffle", effects=True, carries=True)
def shuffle(op: Site, value: Any, offset: Any, width: Any) -> tuple[Any, Any]:
    threads, width = kernels.threads_of(op), op.defined(width)
    if np.max(width) > threads.launch.lanes and threads.launch.subgroups > 1:
        wide, lanes = np.max(width), threads.launch.lanes
        op.unsupported(f"it spans {wide} lanes, and a subgroup has {lanes}. Pass lanes={wide}")
    source = source_lane(op, op.attributes["mode"].word, op.defined(offset))
    valid = (source >= 0) & (source < width) & (threads.lane_id < width)
    return shuffled(op, value, source, valid, rank_of(op.type)), valid


@define("gpu.rotate", effects=True, carries=True)
def rotate(op: Site, value: Any) -> tuple[Any, Any]:
    lane, width = kernels.threads_of(op).lane_id, op.attributes["width"]
    source = (lane + op.attributes["offset"]) % width
    return shuffled(op, value, source, lane < width, rank_of(op.type)), lane < width


@define("gpu.subgroup_broadcast", effects=True, carries=True)
def subgroup_broadcast(op: Site, value: Any, *lane: Any) -> Any:
    source = op.defined(lane[0]) if lane else _running(op).argmax(-1, keepdims=True)
    return shuffled(op, value, source, np.True_, rank_of(op.type))


@define("gpu.subgroup_reduce", effects=True, carries=True, rounds=True)
def subgroup_reduce(op: Site, value: Any) -> Any:
    threads, rank, combine = kernels.threads_of(op), rank_of(op.type), _combiner(op)
    size = op.attributes.get("cluster_size", threads.launch.lanes)
    stride, count = op.attributes.get("cluster_stride", 1), threads.shape[-1]
    lane = np.arange(max(threads.launch.lanes, size * stride))

    def reduced(value: Any) -> Any:
        """A butterfly over a full subgroup, in which absent lanes only pass values on."""
        value = over_lanes(op, value, rank).take(lane, -rank - 1, mode="clip")
        present = _running(op).take(lane, -1, mode="clip") & (lane < count)
        for bit in range((size - 1).bit_length()):
            partner = lane ^ (stride << bit)
            theirs, there = value.take(partner, -rank - 1), present.take(partner, -1)
            joined = select(present, combine(value, theirs), theirs, rank)
            value, present = select(there, joined, value, rank), present | there
        return value.take(lane[:count], -rank - 1)

    kernels.synchronize_lanes(op)
    return propagate_undefined(reduced, value)


@define("gpu.all_reduce", effects=True, carries=True, rounds=True)
def all_reduce(op: Site, value: Any, regions: Sequence[Region | None]) -> Sequence[Any]:
    machine, body = op.machine, regions[0]
    combine: Combine = (lambda a, b: body(a, b)[0]) if body else _combiner(op)

    def reduced(value: Any) -> Any:
        arrays = np.broadcast_arrays(value, np.broadcast_to(_running(op), machine.shape))
        value, present = (reshape(array, 2, (1, math.prod(machine.shape[-2:]))) for array in arrays)
        while (count := value.shape[-1]) > 1:
            low, high = np.arange((count + 1) // 2), np.arange(count // 2, count)
            here, there = present[..., low], present[..., high]
            there[..., 0] &= count % 2 == 0  # an odd count's middle one is in both halves
            joined = np.where(here, combine(value[..., low], value[..., high]), value[..., high])
            value, present = np.where(there, joined, value[..., low]), here | there
        return value

    if machine.mask is kernels.threads_of(op).exists or "uniform" in op.attributes:
        kernels.run_barrier(op)
    return [propagate_undefined(reduced, value)]


def _running(op: Site) -> Any:
    return over_lanes(op, np.True_ if op.machine.mask is None else op.machine.mask, 0)


def _combiner(op: Site) -> Combine:
    return combiner(op.attributes["op"].word, op.type)
