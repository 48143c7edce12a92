"""`tt.extern_elementwise`: the functions of NVIDIA's and AMD's device libraries."""

import operator
import re
from typing import Any

import numpy as np

from workbench.interpreter.dialects.math import EXACT_FUNCTIONS, FUNCTIONS, special
from workbench.interpreter.engine.definitions import Meaning, elementwise
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric import floats, integers
from workbench.interpreter.numeric.fused import fused_multiply_add
from workbench.interpreter.numeric.values import bits

_DECORATION = re.compile(r"^__(nv|ocml|ockl|triton_hip)_(fast_)?|_([fu](16|32|64)|rn)$")
_CONVERSION = re.compile(r"(float|double|u?int|u?ll)2(float|double|u?int|u?ll)(?:_(r[zdu]))?")
_ROUNDINGS = {
    "rz": (np.trunc, "toward_zero"),
    "rd": (np.floor, "downward"),
    "ru": (np.ceil, "upward"),
}

_REAL: dict[str, Meaning] = {
    **FUNCTIONS,
    **{name: special(name) for name in ("erfcx", "erfinv", "erfcinv", "j0", "j1", "y0", "y1")},
    **dict.fromkeys(("i0", "cyl_bessel_i0"), special("i0")),
    **dict.fromkeys(("i1", "cyl_bessel_i1"), special("i1")),
    **dict.fromkeys(("pow", "powi", "pown"), FUNCTIONS["powf"]),
    **dict.fromkeys(("sqrt", "fsqrt", "dsqrt"), np.sqrt),
    **dict.fromkeys(("ldexp", "scalbn"), lambda x, power: np.ldexp(x, power.astype(np.int32))),
    **dict.fromkeys(("frcp", "drcp"), np.reciprocal),
    **dict.fromkeys(("fdivide", "fdiv", "ddiv"), operator.truediv),
    **dict.fromkeys(("fadd", "dadd"), operator.add),
    **dict.fromkeys(("fsub", "dsub"), operator.sub),
    **dict.fromkeys(("fmul", "dmul"), operator.mul),
    "cospi": lambda x: np.cos(np.pi * x),
    "exp10": lambda x: 10.0**x,
    "fdim": lambda x, y: np.maximum(x - y, 0),
    "fmod": np.fmod,
    "frsqrt": FUNCTIONS["rsqrt"],
    "hypot": np.hypot,
    "lgamma": special("gammaln"),
    "logb": lambda x: np.floor(np.log2(np.abs(x))),
    "normcdf": special("ndtr"),
    "normcdfinv": special("ndtri"),
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "remainder": lambda x, y: x - np.rint(x / y) * y,
    "rhypot": lambda x, y: 1 / np.hypot(x, y),
    "sinpi": lambda x: np.sin(np.pi * x),
    "tgamma": special("gamma"),
}
"""These are computed in f64 and then rounded."""

_EXACT: dict[str, Meaning] = {
    **EXACT_FUNCTIONS,
    **dict.fromkeys(("abs", "fabs", "iabs", "llabs"), np.abs),
    **dict.fromkeys(("rint", "nearbyint", "llrint"), np.rint),
    **dict.fromkeys(("popc", "popcount"), lambda x: np.bitwise_count(bits(x))),
    "clz": lambda x: integers.leading_zeros(x, 8 * x.itemsize),
    "ffs": lambda x: np.where(x == 0, 0, integers.trailing_zeros(x, 8 * x.itemsize) + 1),
    "finite": np.isfinite,
    "fma": fused_multiply_add,
    "ilogb": lambda x: np.frexp(x)[1] - 1,
    "llround": floats.round_half_away,
    "nextafter": np.nextafter,
    "saturate": lambda x: np.fmin(np.fmax(x, 0), 1),
    "signbit": np.signbit,
}


@elementwise("tt.extern_elementwise")
def call_library(op: Site) -> Meaning:
    symbol, dtype = op.attributes["symbol"], op.dtype
    bare = _DECORATION.sub("", symbol)
    if "_as_" in bare:
        return lambda value: value.view(dtype)
    if conversion := _CONVERSION.fullmatch(bare):
        return _converter(op, *conversion.groups())
    for name in (bare, re.sub(r"(f|d|ll)$", "", bare)):
        if name in _REAL:
            return floats.compute_in_double(_REAL[name], dtype)
        if exact := _EXACT.get(name):
            return lambda *operands: np.asarray(exact(*operands)).astype(dtype)[()]
    op.unsupported(f"the library function {symbol} is not modelled")


def _converter(op: Site, source: str, target: str, rounding: str | None) -> Meaning:
    to_whole, mode = _ROUNDINGS.get(rounding or "", (np.rint, None))
    dtype = op.dtype

    def convert(value: Any) -> Any:
        value = bits(value) if source.startswith("u") else value
        if dtype.kind == "f":
            return floats.round_toward(value, dtype, mode) if mode else value.astype(dtype)[()]
        held = np.iinfo(f"{'u' if target.startswith('u') else 'i'}{dtype.itemsize}")
        whole = to_whole(np.nan_to_num(value).astype(np.float64))
        inside = np.clip(whole, held.min, np.nextafter(held.max + 1.0, 0)).astype(held.dtype)
        return np.where(whole > held.max, held.max, inside).view(dtype)[()]

    return convert
