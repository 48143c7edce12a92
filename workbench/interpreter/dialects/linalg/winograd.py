"""The three transforms of Winograd's convolution F(m, r), with the scaling that MLIR chose."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workbench.interpreter.engine.data_movement import copy_for_writing, shape_of
from workbench.interpreter.engine.definitions import define
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.values import batch_shape, reshape, widen

# For F(2, 3), F(4, 3) and F(2, 5), in the order of the enum: (whole numbers, their divisor).
_FILTER = (
    ("-2 0 0; 1 -1 1; 1 1 1; 0 0 2", 2),
    ("12 0 0; -4 4 -4; -4 -4 -4; 1 -2 4; 1 2 4; 0 0 12", 12),
    (
        "60 0 0 0 0; 10 -10 10 -10 10; -10 -10 -10 -10 -10; -16 8 -4 2 -1; 1 2 4 8 16; 0 0 0 0 60",
        60,
    ),
)
_INPUT = (
    ("-1 0 1 0; 0 -1 1 0; 0 1 1 0; 0 -1 0 1", 1),
    ("4 0 -5 0 1 0; 0 4 -4 -1 1 0; 0 -4 -4 1 1 0; 0 4 -2 -4 2 0; 0 -4 -2 4 2 0; 0 4 0 -5 0 1", 16),
    (
        "2 3 -4 -3 2 0; 0 2 1 -5 2 0; 0 -2 -5 -1 2 0; 0 4 -2 -4 2 0; 0 -2 -4 2 4 0; 0 2 3 -4 -3 2",
        16,
    ),
)
_OUTPUT = (
    ("1 1 1 0; 0 -1 1 1", 1),
    ("1 2 2 1 1 0; 0 -2 2 -2 2 0; 0 2 2 4 4 0; 0 -2 2 -8 8 4", 1 / 4),
    ("1 2 2 4 2 0; 0 -2 2 -2 4 1", 1 / 8),
)
_TILE = (2, 4, 2)


def _matrices(op: Site, table: Any, transformed: Any) -> list[Any]:
    """For the height and the width. A dimension of size 1 is left as it is."""
    text, divisor = table[op.attributes["fmr"]]
    matrix = np.array([row.split() for row in text.split(";")], np.float64) / divisor
    return [matrix if size > 1 else np.ones((1, 1)) for size in transformed[:2]]


def _product(op: Site, formula: str, matrices: list[Any], value: Any) -> Any:
    return floats.round_to(np.einsum(formula, *matrices, widen(value), optimize=True), op.dtype)


@define("linalg.winograd_filter_transform", carries=True, rounds=True)
def filter_transform(op: Site, kernel: Any, target: Any) -> Any:
    matrices = _matrices(op, _FILTER, shape_of(target, 4))
    return _product(op, "ah,bw,...fhwc->...abcf", matrices, op.defined(kernel, 4))


@define("linalg.winograd_input_transform", carries=True, rounds=True)
def input_transform(op: Site, image: Any, target: Any) -> Any:
    shape, step = shape_of(target, 6), _TILE[op.attributes["fmr"]]
    rows, columns = (slice(None, None, step if size > 1 else 1) for size in shape[:2])
    windows = sliding_window_view(widen(op.defined(image, 4)), shape[:2], (-3, -2))
    tiles = windows[..., rows, columns, :, :, :][..., : shape[2], : shape[3], :, :, :]
    return _product(op, "ah,bw,...nyxchw->...abyxnc", _matrices(op, _INPUT, shape), tiles)


@define("linalg.winograd_output_transform", rounds=True)
def output_transform(op: Site, value: Any, target: Any) -> Any:
    matrices = _matrices(op, _OUTPUT, shape_of(value, 6))
    tiles = _product(op, "ha,wb,...abyxnf->...nyhxwf", matrices, value)
    count, down, high, across, wide, filters = shape_of(tiles, 6)
    result = copy_for_writing(target, 4, batch_shape(tiles, 6))
    image = reshape(tiles, 6, (count, down * high, across * wide, filters))
    result[..., : down * high, : across * wide, :] += image
    return result
