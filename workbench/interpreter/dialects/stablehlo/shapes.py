"""Ops that make or rearrange tensors. A `dynamic_` op takes as operands what its twin has fixed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.stablehlo.numbers import converted
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.site import Site
from workbench.wording import times


def result_shape(op: Site, given: Sequence[Any]) -> tuple[int, ...]:
    if not given:
        return tuple(op.type.shape)
    shape = tuple(given[0].tolist())
    fixed = zip(op.type.shape or shape, shape, strict=True)
    if any(size < 0 or declared not in (None, size) for declared, size in fixed):
        op.fault("undefined", f"is given the shape {shape} for a {op.type}")
    op.check_size(shape, op.type)
    return shape


@prepare("stablehlo.constant", "chlo.constant")
def constant(op: Site) -> Meaning:
    if not hasattr(op.attributes["value"], "array"):
        op.unsupported(f"NumPy cannot hold a {op.type}")
    value = op.attributes["value"].array()[()]
    return lambda: value


@define("stablehlo.iota", "stablehlo.dynamic_iota")
def iota(op: Site, *given: Any) -> Any:
    shape, axis = result_shape(op, given), op.attributes["iota_dimension"]
    counted = converted(np.arange(shape[axis]), op.type)
    return np.broadcast_to(counted.reshape(-1, *[1] * (len(shape) - axis - 1)), shape)


@define("stablehlo.broadcast_in_dim", "stablehlo.dynamic_broadcast_in_dim")
def broadcast_in_dim(op: Site, x: Any, *given: Any) -> Any:
    shape, axes = result_shape(op, given), op.attributes["broadcast_dimensions"]
    added = [axis for axis in range(len(shape)) if axis not in axes]
    in_order = np.transpose(x, np.argsort(axes).tolist())
    return np.broadcast_to(np.expand_dims(in_order, added), shape)[()]


@define("stablehlo.broadcast")
def broadcast(op: Site, x: Any) -> Any:
    return np.broadcast_to(x, (*op.attributes["broadcast_sizes"], *np.shape(x)))[()]


@define("stablehlo.reshape", "stablehlo.dynamic_reshape")
def reshape(op: Site, x: Any, *given: Any) -> Any:
    shape = result_shape(op, given)
    if math.prod(shape) != np.size(x):
        op.fault("undefined", f"reshapes {times(np.shape(x))} elements to {times(shape)}")
    return np.reshape(x, shape)[()]


@define("stablehlo.transpose")
def transpose(op: Site, x: Any) -> Any:
    return np.transpose(x, op.attributes["permutation"])


@define("stablehlo.reverse")
def reverse(op: Site, x: Any) -> Any:
    return np.flip(x, op.attributes["dimensions"])


@define("stablehlo.concatenate")
def concatenate(op: Site, *parts: Any) -> Any:
    return np.concatenate(parts, op.attributes["dimension"])


@define("stablehlo.get_dimension_size")
def get_dimension_size(op: Site, x: Any) -> Any:
    return np.int32(x.shape[op.attributes["dimension"]])


@define("stablehlo.slice", "stablehlo.real_dynamic_slice")
def slice_(op: Site, x: Any, *given: Any) -> Any:
    bounds = given or [op.attributes[key] for key in ("start_indices", "limit_indices", "strides")]
    if given and any(not 0 <= a <= b <= n for a, b, n in zip(*given[:2], x.shape, strict=True)):
        op.fault("out-of-bounds", f"takes {given[0]} to {given[1]} of a tensor of shape {x.shape}")
    return x[tuple(map(slice, *bounds))]


def _clamped_window(x: Any, starts: Sequence[Any], sizes: Sequence[int]) -> tuple[slice, ...]:
    lows = (min(max(int(at), 0), n - k) for at, n, k in zip(starts, x.shape, sizes, strict=True))
    return tuple(slice(low, low + size) for low, size in zip(lows, sizes, strict=True))


@define("stablehlo.dynamic_slice")
def dynamic_slice(op: Site, x: Any, *starts: Any) -> Any:
    return x[_clamped_window(x, starts, op.attributes["slice_sizes"])]


@define("stablehlo.dynamic_update_slice")
def dynamic_update_slice(op: Site, x: Any, update: Any, *starts: Any) -> Any:
    result = np.array(x)
    result[_clamped_window(x, starts, update.shape)] = update
    return result[()]


@define("stablehlo.pad", "stablehlo.dynamic_pad")
def pad(op: Site, x: Any, filling: Any, *given: Any) -> Any:
    keys = ("edge_padding_low", "edge_padding_high", "interior_padding")
    return padded(op, x, filling, *(given or [op.attributes[key] for key in keys]))


def padded(op: Site, x: Any, filling: Any, lows: Any, highs: Any, gaps: Any) -> Any:
    """Negative padding cuts elements off."""
    if not np.any([lows, highs, gaps]):
        return x
    shape, sources, targets = [], [], []
    for size, low, high, gap in zip(x.shape, lows, highs, gaps, strict=True):
        step = int(gap) + 1
        length = max(int(low) + max((size - 1) * step + 1, 0) + int(high), 0)
        first, past = max(-(int(low) // step), 0), min(-((int(low) - length) // step), size)
        count, start = max(past - first, 0), int(low) + first * step
        shape.append(length)
        sources.append(slice(first, first + count))
        targets.append(slice(start, start + count * step, step))
    op.check_size(shape, op.type)
    result = np.full(shape, filling, x.dtype)
    result[tuple(targets)] = x[tuple(sources)]
    return result
