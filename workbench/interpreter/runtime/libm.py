"""The functions of `math.h`, and their twins in CUDA's libdevice, that lowered programs call."""

from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects import math
from workbench.interpreter.engine.definitions import Meaning, runner_function
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import Place
from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.fused import fused_multiply_add
from workbench.interpreter.numeric.reductions import taint
from workbench.interpreter.numeric.values import split
from workbench.ir.types import dtype_of

_C_NAMES = {"absf": "fabs", "powf": "pow"}
_EXACT: dict[str, Meaning] = {
    **{name: function for name, function in math.EXACT_FUNCTIONS.items() if name != "clampf"},
    "fma": fused_multiply_add,
    "fmax": floats.maximum_number,
    "fmin": floats.minimum_number,
    "fmod": np.fmod,
    "rint": np.rint,
    "nearbyint": np.rint,
    "sqrt": np.sqrt,
    "finite": np.isfinite,
}
_ROUNDED: dict[str, Meaning] = {
    **math.FUNCTIONS,
    "exp10": partial(np.power, 10.0),
    "hypot": np.hypot,
    "powi": np.power,
}


def _applied(function: Meaning, dtype: np.dtype[Any], *arguments: Any) -> Any:
    result = function(*(split(argument)[0] for argument in arguments))
    return taint(result.astype(dtype, copy=False), (), *arguments)


def _exact(function: Meaning, op: Site, *arguments: Any) -> Any:
    return _applied(function, op.dtype, *arguments)


def _rounded(function: Meaning, op: Site, *arguments: Any) -> Any:
    return _exact(floats.compute_in_double(function, op.dtype), op, *arguments)


for _name, _function in (_EXACT | _ROUNDED).items():
    _stem = _C_NAMES.get(_name, _name)
    _names = [f"{prefix}{_stem}{suffix}" for prefix in ("", "__nv_") for suffix in ("", "f")]
    _names += [f"__nv_{_stem}d", f"__nv_fast_{_stem}f"]
    runner_function(*_names)(partial(_exact if _name in _EXACT else _rounded, _function))
runner_function("__nv_abs")(partial(_exact, np.abs))


@runner_function("sincos", "sincosf", "__nv_sincos", "__nv_sincosf", "__nv_fast_sincosf")
def sincos(op: Site, angle: Any, sine: Any, cosine: Any) -> None:
    dtype = dtype_of(op.operand_types[0])
    for function, pointer in ((np.sin, sine), (np.cos, cosine)):
        value = _applied(floats.compute_in_double(function, dtype), dtype, angle)
        op.store(Place(op.defined(pointer), dtype), value)
