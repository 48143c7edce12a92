"""Products, convolutions, transforms and factorisations."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from workbench.interpreter.dialects.stablehlo.numbers import converted, doubled, fitted, is_integer
from workbench.interpreter.dialects.stablehlo.reductions import (
    padding_of,
    window_attribute,
    windows,
)
from workbench.interpreter.dialects.stablehlo.shapes import padded
from workbench.interpreter.engine.definitions import define
from workbench.interpreter.engine.site import Site
from workbench.ir.syntax import integers_in
from workbench.ir.types import dtype_of

_DOUBLE = (np.float64, np.complex128)


def _for_sums(op: Site, x: Any) -> Any:
    """Narrow floats are summed in f32, and rounded once."""
    if is_integer(op.type) and x.dtype.kind in "iub":
        return np.asarray(converted(x, op.type))
    is_double = any(dtype_of(type_) in _DOUBLE for type_ in (op.type, *op.operand_types))
    single = np.complex64 if op.dtype.kind == "c" or x.dtype.kind == "c" else np.float32
    return doubled(x) if is_double else np.asarray(x, single)


def _product(op: Site, a: Any, b: Any, batch: Sequence[Any], summed: Sequence[Any]) -> Any:
    def grouped(x: Any, side: int) -> tuple[Any, list[int]]:
        free = [axis for axis in range(x.ndim) if axis not in (*batch[side], *summed[side])]
        groups = (batch[side], free, summed[side])
        moved = _for_sums(op, x).transpose([axis for group in groups for axis in group])
        sizes = [math.prod(x.shape[axis] for axis in group) for group in groups]
        return moved.reshape(sizes), [x.shape[axis] for axis in free]

    (left, rows), (right, columns) = grouped(a, 0), grouped(b, 1)
    shape = [*(a.shape[axis] for axis in batch[0]), *rows, *columns]
    op.check_size(shape, op.type)
    return converted((left @ right.swapaxes(1, 2)).reshape(shape), op.type)


@define("stablehlo.dot_general", rounds=True)
def dot_general(op: Site, a: Any, b: Any) -> Any:
    given = op.attributes["dot_dimension_numbers"].keywords
    batch, summed = (
        [integers_in(given.get(f"{side}_{kind}_dimensions", "")) for side in ("lhs", "rhs")]
        for kind in ("batching", "contracting")
    )
    return _product(op, a, b, batch, summed)


@define("stablehlo.dot", rounds=True)
def dot(op: Site, a: Any, b: Any) -> Any:
    return _product(op, a, b, [(), ()], [(a.ndim - 1,), (0,)])


@define("stablehlo.einsum", rounds=True)
def einsum(op: Site, *inputs: Any) -> Any:
    summed = np.einsum(op.attributes["einsum_config"], *(_for_sums(op, x) for x in inputs))
    return converted(summed, op.type)


def _convolution_orders(op: Site) -> list[list[int]]:
    """For input, kernel and output: the axes as (batch or output, feature or input, *spatial)."""
    text = op.attributes["dimension_numbers"].text
    orders = []
    for letters, group in zip(("bf", "oi", "bf"), re.findall(r"\[(.*?)\]", text), strict=True):
        labels = group.replace(" ", "").split(",")
        orders.append(
            [labels.index(each) for each in (*letters, *map(str, range(len(labels) - 2)))]
        )
    return orders


@define("stablehlo.convolution", "stablehlo.dynamic_conv", rounds=True)
def convolution(op: Site, image: Any, kernel: Any, *given: Any) -> Any:
    orders, rank = _convolution_orders(op), image.ndim - 2
    image = _for_sums(op, image).transpose(orders[0])
    kernel = _for_sums(op, kernel).transpose(orders[1])
    keys = ("window_strides", "lhs_dilation", "rhs_dilation")
    strides, gaps, spreads = ((1, 1, *window_attribute(op, key, rank)) for key in keys)
    lows, highs = ((0, 0, *row) for row in (given[0].T if given else padding_of(op, rank)))
    image = padded(op, image, 0, lows, highs, np.subtract(gaps, 1))
    view = windows(image, (1, 1, *kernel.shape[2:]), strides, spreads)
    reversal = op.attributes.get("window_reversal") or ()
    kernel = np.flip(kernel, tuple(2 + axis for axis, flips in enumerate(reversal) if flips))

    by_batch, by_feature = op.attributes["batch_group_count"], op.attributes["feature_group_count"]
    groups, batch, spatial = by_batch * by_feature, len(image) // by_batch, view.shape[2 : 2 + rank]
    outputs, features, places = len(kernel) // groups, kernel.shape[1], math.prod(spatial)
    total = np.zeros((batch, groups, outputs, places), np.result_type(image, kernel))
    for at in np.ndindex(kernel.shape[2:]):
        op.machine.tick(op.ir)
        seen = view[(..., 0, 0, *at)].reshape(by_batch, batch, by_feature, features, places)
        weights = kernel[(..., *at)].reshape(groups, outputs, features)
        total += weights @ seen.swapaxes(0, 1).reshape(batch, groups, features, places)
    result = total.reshape(batch, len(kernel), *spatial)
    return converted(result.transpose(np.argsort(orders[2])), op.type)


@define("stablehlo.fft", rounds=True)
def fft(op: Site, x: Any) -> Any:
    kind, lengths = op.attributes["fft_type"].word, op.attributes["fft_length"]
    if not x.size:
        return np.zeros([size or 0 for size in op.type.shape], op.dtype)
    transform = getattr(np.fft, f"{kind.lower()}n")
    return fitted(transform(doubled(x), lengths, range(-len(lengths), 0)), op.type)


@define("stablehlo.triangular_solve", rounds=True)
def triangular_solve(op: Site, a: Any, b: Any) -> Any:
    a, x, lower = doubled(a), np.array(doubled(b)), op.attributes["lower"]
    how, on_left = op.attributes["transpose_a"].word, op.attributes["left_side"]
    if how == "ADJOINT":
        a = a.conj()
    if (how != "NO_TRANSPOSE") == on_left:  # x a = b is the transpose of a' x' = b'
        a, lower = a.mT, not lower
    rows, size = x if on_left else x.mT, a.shape[-1]
    for row in range(size) if lower else reversed(range(size)):
        solved = slice(row) if lower else slice(row + 1, size)
        rows[..., row, :] -= (a[..., row, None, solved] @ rows[..., solved, :])[..., 0, :]
        if not op.attributes["unit_diagonal"]:
            rows[..., row, :] /= a[..., row, row, None]
    return fitted(x, op.type)


@define("stablehlo.cholesky", rounds=True)
def cholesky(op: Site, a: Any) -> Any:
    """A matrix that is not positive definite gives NaN."""
    result = np.full_like(doubled(a), np.nan)
    for at in np.ndindex(a.shape[:-2]):
        with suppress(np.linalg.LinAlgError):
            result[at] = np.linalg.cholesky(doubled(a[at]), upper=not op.attributes.get("lower"))
    return fitted(result, op.type)
