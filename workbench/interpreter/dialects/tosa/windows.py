"""Convolutions, pooling, matrix products and Fourier transforms. Images are NHWC.

Sums of floats are taken in f64 and rounded once, so they are at least as good as any `acc_type`.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.tosa.common import (
    accumulated,
    is_integer,
    limits_of,
    scalar,
    tosa_op,
    widen,
)
from workbench.interpreter.dialects.tosa.reductions import extreme_along
from workbench.interpreter.dialects.tosa.scaling import scale
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.other_library import is_other_library

_EXACT_IN_F64 = 2**53
_SINE_ERROR = 2**-21
"""The spacing of f32 angles near 2π."""


def _centred(value: Any, zero_point: Any) -> Any:
    """Only integers have a zero point."""
    return widen(value) - widen(scalar(zero_point)) if is_integer(value) else widen(value)


def _product(a: Any, b: Any) -> Any:
    """`a @ b`. NumPy has fast code only for floats, which hold most sums of integers exactly."""
    if not is_integer(a):
        return a @ b
    bound = a.shape[-1] * math.prod(int(np.abs(each).max(initial=0)) for each in (a, b))
    return (a.astype(float) @ b.astype(float)).astype(np.int64) if bound < _EXACT_IN_F64 else a @ b


def _pad(op: Site, image: Any, padding: Sequence[int], mode: Any = "constant") -> Any:
    widths = [(0, 0), *zip(padding[::2], padding[1::2], strict=True), (0, 0)]
    op.check_size(
        [size + sum(ends) for size, ends in zip(image.shape, widths, strict=True)], op.type
    )
    return np.pad(image, widths, mode)


def _taps(op: Site, padded: Any, kernel: Sequence[int]) -> Iterator[tuple[tuple[int, ...], Any]]:
    """For each position in the kernel, the element under it in every window."""
    dilations = op.attributes.get("dilation", [1] * len(kernel))
    spans = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
    axes = tuple(range(1, len(kernel) + 1))
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans, axes)
    windows = windows[:, *(slice(None, None, step) for step in op.attributes["stride"])]
    for at in np.ndindex(*kernel):
        yield at, windows[..., *np.multiply(at, dilations)]
        op.machine.tick(op.ir)


@tosa_op("conv2d", "conv3d", rounds=True)
def convolution(op: Site, image: Any, weights: Any, bias: Any, *zero_points: Any) -> Any:
    """The weights are `[output channel, *kernel, input channel]`."""
    image, weights = map(_centred, (image, weights), zero_points)
    taps = _taps(op, _pad(op, image, op.attributes["pad"]), weights.shape[1:-1])
    return accumulated(op, sum(_product(x, weights[:, *at].T) for at, x in taps) + widen(bias))


@tosa_op("transpose_conv2d", rounds=True)
def transposed_convolution(op: Site, image: Any, weights: Any, bias: Any, *zero_points: Any) -> Any:
    """Each pixel adds a multiple of the kernel to the output, at its position times the stride."""
    image, weights = map(_centred, (image, weights), zero_points)
    (count, height, width, _), (channels, *kernel, _) = image.shape, weights.shape
    (down, across), (top, bottom, left, right) = op.attributes["stride"], op.attributes["out_pad"]
    rows, columns = (height - 1) * down + 1, (width - 1) * across + 1
    shape = (count, rows + kernel[0] - 1, columns + kernel[1] - 1, channels)
    op.check_size(shape, op.type)
    total = np.zeros(shape, image.dtype)
    for y, x in np.ndindex(*kernel):
        term = _product(image, weights[:, y, x].T)
        total[:, y : y + rows : down, x : x + columns : across] += term
    total = _pad(op, total, np.maximum([top, bottom, left, right], 0).tolist())
    kept = total[:, max(-top, 0) : min(bottom, 0) or None, max(-left, 0) : min(right, 0) or None]
    return accumulated(op, kept + widen(bias))


@tosa_op("depthwise_conv2d", rounds=True)
def depthwise_convolution(op: Site, image: Any, weights: Any, bias: Any, *zero_points: Any) -> Any:
    """The weights are `[*kernel, channel, multiplier]`."""
    image, weights = map(_centred, (image, weights), zero_points)
    taps = _taps(op, _pad(op, image, op.attributes["pad"]), weights.shape[:2])
    total: Any = sum(x[..., None] * weights[at] for at, x in taps)
    return accumulated(
        op, total.reshape(*total.shape[:3], math.prod(total.shape[3:])) + widen(bias)
    )


@tosa_op("matmul", rounds=True)
def matmul(op: Site, a: Any, b: Any, *zero_points: Any) -> Any:
    if len(a) != len(b):
        raise ValueError
    return accumulated(op, _product(*map(_centred, (a, b), zero_points)))


@tosa_op("max_pool2d")
def max_pool(op: Site, image: Any) -> Any:
    """Padding is less than the kernel, so repeating the edge adds nothing new to any window."""
    taps = _taps(op, _pad(op, image, op.attributes["pad"], "edge"), op.attributes["kernel"])
    return extreme_along(op, np.stack([x for _, x in taps]), [0], "max")[0]


@tosa_op("avg_pool2d", rounds=True)
def average_pool(op: Site, image: Any, input_zero: Any, output_zero: Any) -> Any:
    """Padding does not count. Integers are divided by multiplying with a 31-bit reciprocal."""

    def window_sums(values: Any) -> Any:
        padded = _pad(op, values, op.attributes["pad"])
        return sum(x for _, x in _taps(op, padded, op.attributes["kernel"]))

    total = window_sums(_centred(image, input_zero))
    count = window_sums(np.ones((1, *image.shape[1:3], 1), np.int64))
    if not is_integer(image):
        return total / count
    bits = np.frexp(count - 1)[1].astype(np.int64)
    mean = scale(total, ((2**30 + 1) << bits) // count, 30 + bits)
    return np.clip(mean + widen(scalar(output_zero)), *limits_of(op.type))


def _parts(spectrum: Any, values: Any) -> tuple[Any, Any]:
    """Another library's sines are a little off, which moves each sum by a share of its terms."""
    if is_other_library():
        spectrum = spectrum + (1 + 1j) * _SINE_ERROR * np.abs(values).sum((1, 2), keepdims=True)
    return spectrum.real, spectrum.imag


@tosa_op("fft2d", rounds=True)
def fft(op: Site, real: Any, imaginary: Any) -> tuple[Any, Any]:
    """Neither direction divides by the size."""
    values = widen(real).astype(complex)
    values.imag = imaginary
    if op.attributes["inverse"]:
        return _parts(np.fft.ifft2(values, norm="forward"), values)
    return _parts(np.fft.fft2(values), values)


@tosa_op("rfft2d", rounds=True)
def real_fft(op: Site, real: Any) -> tuple[Any, Any]:
    return _parts(np.fft.rfft2(widen(real)), widen(real))


@tosa_op("resize", rounds=True)
def resize(op: Site, image: Any, ratio: Any, offset: Any, border: Any) -> Any:
    """One axis after the other. Interpolated integers are not divided by the numerators."""
    is_nearest = op.attributes["mode"].word == "NEAREST_NEIGHBOR"
    result = image if is_nearest else widen(image)
    for axis, (unit, step), start, end in zip(
        (1, 2), ratio.reshape(2, 2), offset, border, strict=True
    ):
        last = image.shape[axis] - 1
        count = (last * unit - start + end) // step + 1
        op.check_size([count, result.size // image.shape[axis]], op.type)
        index, rest = np.divmod(np.arange(count) * step + start, unit)
        if is_nearest:
            result = result.take(index + (2 * rest >= unit), axis, mode="clip")
            continue
        before, after = (result.take(at, axis, mode="clip") for at in (index, index + 1))
        rest = rest.reshape(-1, *[1] * (3 - axis))
        result = before * (unit - rest) + after * rest
        result = result if is_integer(image) else result / unit
    return result
