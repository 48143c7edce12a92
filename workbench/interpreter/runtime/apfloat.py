"""The software floats that `convert-arith-to-apfloat` calls. A number travels as its bits."""

from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.arith.casts import reinterpreted
from workbench.interpreter.dialects.math import EXACT_FUNCTIONS
from workbench.interpreter.engine.definitions import Meaning, runner_function
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import propagate_undefined
from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.fused import fused_multiply_add
from workbench.interpreter.numeric.integers import signed, unsigned, width_of, wrap_integer
from workbench.interpreter.runtime.printing import print_for_each_thread, words_of
from workbench.ir.types import Type, dtype_of, scalar_type

# In the order of LLVM's APFloat::Semantics.
_SEMANTICS = """f16 bf16 f32 f64 f128 ppc ppc f8E5M2 f8E5M2FNUZ f8E4M3 f8E4M3FN f8E4M3FNUZ
    f8E4M3B11FNUZ f8E3M4 tf32 f8E8M0FNU f6E3M2FN f6E2M3FN f4E2M1FN"""
_WORD = scalar_type("i64")


def _type(op: Site, semantics: Any) -> Type:
    return scalar_type(_SEMANTICS.split()[op.uniform(semantics)])


def _number(word: Any, type_: Type) -> Any:
    integer = scalar_type(f"i{width_of(type_)}")
    return reinterpreted(wrap_integer(word, integer), integer, type_)


def _word(number: Any, type_: Type) -> Any:
    return wrap_integer(unsigned(floats.round_to(number, dtype_of(type_)), width_of(type_)), _WORD)


def _arithmetic(function: Meaning, op: Site, semantics: Any, *words: Any) -> Any:
    type_ = _type(op, semantics)

    def compute(*words: Any) -> Any:
        result = function(*(_number(word, type_) for word in words))
        return _word(result, type_) if op.type == _WORD else np.asarray(result, op.dtype)[()]

    return propagate_undefined(compute, *words)


def _ieee_remainder(a: Any, b: Any) -> Any:
    """What the library computes, though `arith.remf`, which is lowered to it, is C's `fmod`."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    rest = np.fmod(a, 2 * b)
    return np.where(np.isinf(b), rest, rest - np.rint(rest / b) * b)[()]


_FUNCTIONS: dict[str, Meaning] = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "divide", "abs")},
    **{name: EXACT_FUNCTIONS[name] for name in ("isfinite", "isnan", "isnormal")},
    "isinfinite": np.isinf,
    "remainder": _ieee_remainder,
    "neg": np.negative,
    "maximum": floats.maximum,
    "minimum": floats.minimum,
    "maxnum": floats.maximum_number,
    "minnum": floats.minimum_number,
    "fused_multiply_add": fused_multiply_add,
    "compare": lambda a, b: np.select([a < b, a == b, a > b], [0, 1, 2], 3),
}
for _name, _function in _FUNCTIONS.items():
    runner_function(f"_mlir_apfloat_{_name}")(partial(_arithmetic, _function))


@runner_function("_mlir_apfloat_convert")
def convert(op: Site, source: Any, target: Any, word: Any) -> Any:
    return propagate_undefined(
        lambda word: _word(_number(word, _type(op, source)), _type(op, target)), word
    )


@runner_function("_mlir_apfloat_convert_to_int")
def to_integer(op: Site, semantics: Any, width: Any, is_unsigned: Any, word: Any) -> Any:
    """The library rounds to nearest, though `arith.fptosi` is to round toward zero."""
    dtype, type_ = np.uint64 if op.uniform(is_unsigned) else np.int64, _type(op, semantics)
    return propagate_undefined(
        lambda w: wrap_integer(np.rint(_number(w, type_)).astype(dtype), _WORD), word
    )


@runner_function("_mlir_apfloat_convert_from_int")
def from_integer(op: Site, semantics: Any, width: Any, is_unsigned: Any, word: Any) -> Any:
    read = unsigned if op.uniform(is_unsigned) else signed
    return propagate_undefined(lambda word: _word(read(word, 64), _type(op, semantics)), word)


@runner_function("printApFloat")
def print_(op: Site, semantics: Any, word: Any) -> None:
    print_for_each_thread(op, lambda word: words_of(_number(word, _type(op, semantics)))[0], word)
