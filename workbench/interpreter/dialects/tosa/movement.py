"""Constants, shapes, and ops that only move elements. A `!tosa.shape` is a row of int64."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.tosa.common import require, scalar, tosa_op
from workbench.interpreter.engine.data_movement import check_inside, move_elements
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.values import split


@prepare("tosa.const", "tosa.const_shape")
def constant(op: Site) -> Meaning:
    value = op.attributes["values"].array()
    if op.type.text == "!tosa.shape<0>":
        value = np.zeros(0, np.int64)
    return lambda: value[()]


def _moves(name: str, data: int | None = 1) -> Callable[[Meaning], Meaning]:
    """For `f(op, *operands)` that moves the elements of its first `data` operands, or of all."""

    def register(function: Meaning) -> Meaning:
        @tosa_op(name, carries=True)
        def run(op: Site, *operands: Any) -> Any:
            tensors = operands[:data]
            rest = [op.defined(x, np.ndim(split(x)[0])) for x in operands[len(tensors) :]]
            return move_elements(lambda *arrays: function(op, *arrays, *rest), *tensors)

        return function

    return register


_moves("identity")(lambda op, source: source)
_moves("reshape")(lambda op, source, shape: np.reshape(source, shape))
_moves("reverse")(lambda op, source: np.flip(source, op.attributes["axis"]))
_moves("transpose")(lambda op, source: np.transpose(source, op.attributes["perms"]))
_moves("concat", None)(lambda op, *parts: np.concatenate(parts, op.attributes["axis"]))


@_moves("tile")
def tile(op: Site, source: Any, multiples: Any) -> Any:
    if (multiples < 0).any():
        op.unsupported("one of its multiples is not known")
    op.check_size([np.size(source), *multiples], op.type)
    return np.tile(source, multiples)


@_moves("slice")
def slice_(op: Site, source: Any, starts: Any, sizes: Any) -> Any:
    """A size of -1 goes to the end."""
    ends = np.where(sizes == -1, source.shape, starts + sizes)
    if ((starts < 0) | (ends < starts) | (ends > source.shape)).any():
        text = f"takes {starts.tolist()} to {ends.tolist()} of a tensor of {list(source.shape)}"
        op.fault("out-of-bounds", text)
    return source[*map(slice, starts, ends)]


@tosa_op("pad", carries=True)
def pad(op: Site, source: Any, padding: Any, filling: Any) -> Any:
    widths = padding.reshape(-1, 2)
    op.check_size(widths.sum(1) + np.shape(split(source)[0]), op.type)

    def padded(array: Any, value: Any) -> Any:
        return np.where(np.pad(np.ones(array.shape, bool), widths), np.pad(array, widths), value)

    return move_elements(padded, source, scalar(filling))


def _rows(op: Site, verb: str, values: Any, indices: Any) -> tuple[Any, Any]:
    """The index of the rows of an `[N, K, C]` tensor that `[N, W]` indices name."""
    if len(values) != len(indices):
        raise ValueError
    batch = np.arange(len(values))[:, None]
    check_inside(op, verb, [batch, indices.astype(np.int64)], values.shape[:2], 2)
    return batch, indices


@_moves("gather")
def gather(op: Site, values: Any, indices: Any) -> Any:
    return values[_rows(op, "reads", values, indices)]


@tosa_op("scatter", carries=True)
def scatter(op: Site, values: Any, indices: Any, updates: Any) -> Any:
    rows = _rows(op, "writes", split(values)[0], op.defined(indices, 2))

    def write(old: Any, new: Any) -> Any:
        result = np.array(old)
        result[rows] = new
        return result

    writes = np.zeros((*np.shape(split(values)[0])[:2], 1), int)
    np.add.at(writes, rows, 1)
    return require(op, move_elements(write, values, updates), writes < 2, "names a row twice")


@define("tosa.dim", carries=True)
def dim(op: Site, source: Any) -> Any:
    return np.array([np.shape(split(source)[0])[op.attributes["axis"]]])


@define("tosa.concat_shape")
def concat_shape(op: Site, *shapes: Any) -> Any:
    return np.concatenate(shapes)


@define("tosa.slice_shape")
def slice_shape(op: Site, shape: Any, start: Any, size: Any) -> Any:
    return shape[int(scalar(start)) :][: int(scalar(size))]


def _divide_shapes(function: Meaning, op: Site, a: Any, b: Any) -> Any:
    op.fault_if((a < 0) | (b <= 0), "undefined", "divides a negative size, or by zero or less", 1)
    return function(a, b)


for _name, _function in {
    **{"add": operator.add, "sub": operator.sub, "mul": operator.mul},
    **{"max": np.maximum, "min": np.minimum, "exp2": partial(np.left_shift, 1)},
    "log2_floor": lambda sizes: np.frexp(sizes)[1].astype(np.int64) - 1,
    "log2_ceil": lambda sizes: np.frexp(sizes - 1)[1].astype(np.int64),
}.items():
    prepare(f"tosa.{_name}_shape")(partial(lambda function, op: function, _function))

define("tosa.div_floor_shape")(partial(_divide_shapes, operator.floordiv))
define("tosa.div_ceil_shape")(partial(_divide_shapes, lambda a, b: -(-a // b)))
define("tosa.mod_shape")(partial(_divide_shapes, operator.mod))
