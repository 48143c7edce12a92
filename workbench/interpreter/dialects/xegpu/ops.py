"""XeGPU's matrix multiply, layout conversion, hints and named barriers.

Memory access is in `block`, `scattered` and `matrix`.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from workbench.interpreter.dialects.arith.casts import to_float
from workbench.interpreter.dialects.xegpu import lanes
from workbench.interpreter.engine.definitions import define, elementwise
from workbench.interpreter.engine.kernels import require_all_lanes, threads_of
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.values import Aggregate, expand, reshape, transpose, widen
from workbench.ir.arrays import wrap
from workbench.ir.types import IntegerType, Type, VectorType, dtype_of


@define("xegpu.dpas", rounds=True)
def dpas(op: Site, a: Any, b: Any, *accumulator: Any) -> Any:
    if len(op.type.shape) == 1:
        return lane_product(op, a, b, *accumulator)
    return matrix_product(op.type, *_unpacked(op, a, b), *accumulator)


@define("xegpu.dpas_mx", rounds=True)
def dpas_mx(op: Site, *operands: Any) -> Any:
    """Each scale multiplies a run of a row of A, or of a column of B."""
    if len(op.type.shape) == 1:
        op.unsupported("its definition does not say which scales a lane holds")
    (a,), (b,), accumulator, a_scale, b_scale = op.groups(operands)
    *_, a_type, b_type = op.groups(op.operand_types)
    a, b = (value.astype(np.float32) for value in _unpacked(op, a, b))
    *batch, rows, columns = op.type.shape
    for scale, type_ in zip(a_scale, a_type, strict=True):
        a = a * _spread(scale, type_, (*batch, rows, -1), -1, a.shape[-1])
    for scale, type_ in zip(b_scale, b_type, strict=True):
        b = b * _spread(scale, type_, (*batch, -1, columns), -2, b.shape[-2])
    return matrix_product(op.type, a, b, *accumulator)


def _spread(scale: Any, type_: Type, shape: tuple[int, ...], axis: int, depth: int) -> Any:
    """A scale for each element, from one for each run along that axis."""
    scale = np.asarray(scale).astype(np.float32)
    if not isinstance(type_, VectorType):
        return expand(scale, len(shape))
    scale = reshape(scale, len(type_.shape), shape)
    return np.repeat(scale, depth // scale.shape[axis], axis)


def _unpacked(op: Site, a: Any, b: Any) -> tuple[Any, Any]:
    """As `[batch..., m, k]` and `[batch..., k, n]`. The result's rank shows the batch."""
    left, right = (type_.shape for type_ in op.operand_types[:2])
    *batch, rows, columns = op.type.shape
    depth = math.prod(left[len(batch) + 1 :])
    is_packed = len(right) > len(op.type.shape)  # [k / factor, n, factor]
    if left[: len(batch) + 1] != (*batch, rows) or math.prod(right) != math.prod(
        (*batch, depth, columns)
    ):
        op.unsupported("the shapes of its operands do not fit its result")
    b = reshape(transpose(b, (0, 2, 1)) if is_packed else b, len(right), (*batch, depth, columns))
    return reshape(a, len(left), (*batch, rows, depth)), b


def lane_product(op: Site, a: Any, b: Any, *accumulator: Any) -> Any:
    """Lane l holds column l of B and of the result, and its share of A."""
    (rows,), depth, width = op.type.shape, b.shape[-1], threads_of(op).shape[-1]
    if a.shape[-1] * width != rows * depth:
        needed = rows * depth // a.shape[-1]
        op.fault("undefined", f"needs a subgroup of {needed} lanes, and has {width}")
    require_all_lanes(op)
    a, b, *rest = (lanes.over_lanes(op, value, 1) for value in (a, b, *accumulator))
    a = lanes.collected(a, rows, depth, lanes.run_length(a.dtype, depth, width))
    return matrix_product(op.type, a, b.mT, *(addend.mT for addend in rest)).mT


def matrix_product(type_: VectorType, a: Any, b: Any, *accumulator: Any) -> Any:
    """Products are exact and their sum is kept in 32 bits; only the result is rounded."""
    if isinstance(type_.element, IntegerType):
        product = (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64)
        return wrap(sum(accumulator, product), type_)
    product = _factor(a) @ _factor(b)
    for addend in map(widen, accumulator):
        fits = np.broadcast_shapes(product.shape, addend.shape) == product.shape
        product = np.add(product, addend, out=product if fits else None)
    return product.astype(dtype_of(type_), copy=False)


def _factor(value: Any) -> Any:
    """A table is several times faster than NumPy's cast from f16."""
    if value.dtype == np.float16:
        return _every_f16().take(value.view(np.uint16), mode="wrap")
    return widen(value)


@cache
def _every_f16() -> Any:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


@define("xegpu.convert_layout", carries=True)
def convert_layout(op: Site, vector: Any) -> Any:
    """It changes who holds each element, and not the vector."""
    return vector


elementwise("xegpu.truncf")(to_float)


@define("xegpu.lane_shuffle", effects=True)
def lane_shuffle(op: Site, fragment: Any) -> Any:
    """With `pack`, lanes that took turns get neighbouring elements. `unpack` undoes that."""
    require_all_lanes(op)
    fragments = lanes.over_lanes(op, fragment, 1)
    width, count = fragments.shape[-2:]
    if op.attributes["mode"].word == "pack":
        return reshape(fragments.mT, 2, (width, count))
    return reshape(fragments, 2, (count, width)).mT


@define("xegpu.prefetch", "xegpu.prefetch_nd", "xegpu.fence", carries=True)
def hint(op: Site, *operands: Any) -> None:
    """A prefetch may name any address, and memory here is always coherent."""


@define("xegpu.alloc_nbarrier")
def alloc_nbarrier(op: Site) -> None:
    """Named barriers need no storage here."""


@define("xegpu.init_nbarrier")
def init_nbarrier(op: Site, number: Any, participants: Any) -> Aggregate:
    return Aggregate((number, participants), (0, 0))


@define("xegpu.nbarrier_arrive")
def nbarrier_arrive(op: Site, barrier: Aggregate) -> None:
    threads, launch = threads_of(op), threads_of(op).launch
    is_whole = launch.level == "workgroup"
    each = np.diff([*launch.range_starts, launch.subgroups])[:, None] if is_whole else 1
    for number, subgroups in _subgroups_at(op, barrier):
        _arrivals(op, number)[...] += (subgroups * each).sum(axis=(-2, -1), keepdims=True)
        if op.machine.races:
            op.machine.races.arrive(threads, number, subgroups)


@define("xegpu.nbarrier_wait")
def nbarrier_wait(op: Site, barrier: Aggregate) -> None:
    machine, threads = op.machine, threads_of(op)
    for number, subgroups in _subgroups_at(op, barrier):
        arrived, needed = _arrivals(op, number), barrier.items[1].view(np.uint8)
        stuck = subgroups & ((arrived == 0) | (arrived % np.maximum(needed, 1).astype(int) != 0))
        if machine.mask is not None and machine.find_first(stuck, 0) is not None:
            op.unsupported("it waits for subgroups that are in another branch")
        op.fault_if(stuck, "barrier-divergence", "waits for subgroups that never arrive")
        if machine.races:
            machine.races.wait(number, subgroups)
        for observer in machine.barrier_observers:
            observer(threads, subgroups.any(axis=(-2, -1), keepdims=True))


def _subgroups_at(op: Site, barrier: Aggregate) -> list[tuple[int, Any]]:
    """Each barrier number in use, with the mask of running subgroups that use it."""
    machine, numbers = op.machine, barrier.items[0]
    running = np.broadcast_to(True if machine.mask is None else machine.mask, machine.shape)
    return [(n, (running & (numbers == n)).any(-1, keepdims=True)) for n in np.unique(numbers)]


def _arrivals(op: Site, number: int) -> Any:
    threads = threads_of(op)
    key = ("named barrier", int(number))
    return threads.workgroup_memory.setdefault(key, np.zeros(threads.workgroups, np.int64))
