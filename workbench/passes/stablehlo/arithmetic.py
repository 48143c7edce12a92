"""StableHLO's integer ops on constant tables. Each gives `None` where the result is not defined."""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.ir.model import Op
from workbench.ir.types import dtype_of
from workbench.passes.stablehlo.accesses import gather_access, index_components
from workbench.passes.stablehlo.dimensions import shape_of
from workbench.passes.stablehlo.tables import Table, compact, iota, unbroadcast

COMPARISONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


def _divide(a: Table, b: Table) -> Any:
    return None if (b == 0).any() else (a - np.fmod(a, b)) // b


def _shift(direction: Any, kind: str) -> Callable[[Table, Table], Any]:
    def shifted(a: Table, by: Table) -> Any:
        if ((by < 0) | (by >= 8 * a.itemsize)).any():
            return None
        as_kind = f"{kind}{a.itemsize}"
        return direction(a.astype(as_kind), by.astype(as_kind))

    return shifted


_PLAIN: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": _divide,
    "remainder": lambda a, b: None if (b == 0).any() else np.fmod(a, b),
    "negate": np.negative,
    "abs": np.abs,
    "sign": np.sign,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "clamp": lambda low, a, high: np.minimum(np.maximum(a, low), high),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shift_left": _shift(np.left_shift, "u"),
    "shift_right_logical": _shift(np.right_shift, "u"),
    "shift_right_arithmetic": _shift(np.right_shift, "i"),
    "select": np.where,
    "convert": lambda a: a,
}


def _broadcast_in_dim(op: Op, a: Table) -> Table:
    axes = op.attributes["broadcast_dimensions"]
    added = [axis for axis in range(len(shape_of(op.results[0]))) if axis not in axes]
    return np.expand_dims(a.transpose(np.argsort(axes).tolist()), added)


def _slice(op: Op, a: Table) -> Table:
    bounds = (op.attributes[name] for name in ("start_indices", "limit_indices", "strides"))
    return a[tuple(map(slice, *bounds))]


def _dynamic_slice(op: Op, a: Table, *starts: Table) -> Table:
    sizes = op.attributes["slice_sizes"]
    low = [min(max(int(s), 0), n - k) for s, n, k in zip(starts, a.shape, sizes, strict=True)]
    return a[tuple(map(slice, low, np.add(low, sizes)))]


def _pad(op: Op, a: Table, filling: Table) -> Table:
    padded = np.full(shape_of(op.results[0]), filling)
    lows, gaps = op.attributes["edge_padding_low"], op.attributes["interior_padding"]
    places = [
        low + (gap + 1) * np.arange(n) for low, gap, n in zip(lows, gaps, a.shape, strict=True)
    ]
    kept = [(at >= 0) & (at < size) for at, size in zip(places, padded.shape, strict=True)]
    padded[np.ix_(*(at[keep] for at, keep in zip(places, kept, strict=True)))] = a[np.ix_(*kept)]
    return padded


def _gather(op: Op, a: Table, indices: Table) -> Table | None:
    if not a.size:
        return None
    return np.asarray(a[tuple(gather_access(op, index_components(op, indices)).coordinates)])


_VIEWS: dict[str, Callable[..., Any]] = {
    "constant": lambda op: op.attributes["value"].values,
    "iota": lambda op: iota(shape_of(op.results[0]), op.attributes["iota_dimension"]),
    "broadcast_in_dim": _broadcast_in_dim,
    "broadcast": lambda op, a: a,
    "transpose": lambda op, a: a.transpose(op.attributes["permutation"]),
    "reverse": lambda op, a: np.flip(a, op.attributes["dimensions"]),
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
}
_COPIES: dict[str, Callable[..., Any]] = {
    "reshape": lambda op, a: a.reshape(shape_of(op.results[0])),
    "concatenate": lambda op, *parts: np.concatenate(parts, op.attributes["dimension"]),
    "pad": _pad,
    "gather": _gather,
}

ELEMENTWISE = {f"stablehlo.{name}" for name in (*_PLAIN, "compare")}
VIEWS = {f"stablehlo.{name}" for name in _VIEWS}
"""Their results take no memory of their own."""
FOLDABLE = ELEMENTWISE | VIEWS | {f"stablehlo.{name}" for name in _COPIES}


def evaluate(op: Op, operands: list[Table]) -> Table | None:
    """Operands and result have their full shapes, as NumPy broadcasts."""
    name = op.name.removeprefix("stablehlo.")
    with np.errstate(all="ignore"):
        if name == "compare":
            compare = COMPARISONS[op.attributes["comparison_direction"].word]
            result = compare(*map(unbroadcast, operands))
        elif name in _PLAIN:
            result = _PLAIN[name](*map(unbroadcast, operands))
        else:
            result = (_VIEWS.get(name) or _COPIES[name])(op, *operands)
    if result is None:
        return None
    typed = np.asarray(result).astype(dtype_of(op.results[0].type), copy=False)
    return np.broadcast_to(compact(typed), shape_of(op.results[0]))
