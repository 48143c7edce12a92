"""Complex numbers, of f32 or f64 parts."""

import operator
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.math import special
from workbench.interpreter.engine.definitions import Meaning, elementwise, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.values import bits, from_parts

_NUMPY_NAMES = "abs angle cos exp expm1 log pow sign sin sqrt tan tanh"
FUNCTIONS: dict[str, Meaning] = {
    **{name: getattr(np, name) for name in _NUMPY_NAMES.split()},
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "powi": np.power,
    "log1p": special("log1p"),  # NumPy's loses the real part of a small number
    "rsqrt": lambda z: 1 / np.sqrt(z),
    "atan2": lambda y, x: -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y)),
}
_EXACT: dict[str, Meaning] = {
    "re": np.real,
    "im": np.imag,
    "neg": operator.neg,
    "conj": np.conj,
    "eq": operator.eq,
    "neq": operator.ne,
}


def _typed(function: Meaning, op: Site) -> Meaning:
    dtype = op.dtype
    return lambda *operands: function(*operands).astype(dtype, copy=False)


for _name, _function in (FUNCTIONS | _EXACT).items():
    elementwise(f"complex.{_name}", exact=_name in _EXACT)(partial(_typed, _function))


elementwise("complex.create", exact=True)(lambda op: from_parts)


@elementwise("complex.bitcast", exact=True)
def bitcast(op: Site) -> Meaning:
    dtype = op.dtype
    return lambda value: bits(value).view(dtype)[()]


@prepare("complex.constant")
def constant(op: Site) -> Meaning:
    value: Any = op.dtype.type(complex(*op.attributes["value"]))
    return lambda: value
