"""Matrix products. Narrow floats are multiplied and summed in f32, and so is tf32."""

from typing import Any

import ml_dtypes
import numpy as np

from workbench.interpreter.dialects.triton.in_flight import (
    AsyncDots,
    is_unfinished,
    report_unfinished,
)
from workbench.interpreter.dialects.triton.numbers import apply_scale, unpack_fp4
from workbench.interpreter.dialects.triton.shared import read_shared
from workbench.interpreter.engine.definitions import define
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import propagate_undefined
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric.values import Undefined, rank_of, select, widen

_THREE_BF16_PRODUCTS = 3
# In the order of the enum, which the IR holds as a number.
_SCALED_FORMATS = (
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float6_e2m3fn,
    ml_dtypes.float6_e3m2fn,
    ml_dtypes.float4_e2m1fn,
)


@define("tt.dot", rounds=True)
def dot(op: Site, a: Any, b: Any, c: Any) -> Any:
    if c.dtype.kind == "i":  # f64 holds these sums exactly, and has BLAS
        return c + (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64).astype(c.dtype)
    if a.dtype == np.float32 and op.attributes.get("inputPrecision") == _THREE_BF16_PRODUCTS:
        (a, a_rest), (b, b_rest) = _split_into_bf16(a), _split_into_bf16(b)
        c = c + np.nan_to_num(a_rest @ b + a @ b_rest, posinf=np.inf, neginf=-np.inf)
    return (widen(a) @ widen(b) + widen(c)).astype(c.dtype, copy=False)


def _split_into_bf16(numbers: Any) -> tuple[Any, Any]:
    leading = widen(numbers.astype(ml_dtypes.bfloat16))
    return leading, widen((numbers - leading).astype(ml_dtypes.bfloat16))


@define("tt.dot_scaled", rounds=True)
def dot_scaled(op: Site, *operands: Any) -> Any:
    (a,), (b,), (c,), a_scale, b_scale = op.groups(operands)
    a = _decode(a, op.attributes["a_elem_type"], op.attributes.get("lhs_k_pack", True), *a_scale)
    b = _decode(b.mT, op.attributes["b_elem_type"], op.attributes.get("rhs_k_pack", True), *b_scale)
    return (a @ b.mT + widen(c)).astype(c.dtype, copy=False)


def _decode(numbers: Any, format_: int, packed_along_k: bool, scale: Any = None) -> Any:
    """An operand whose last axis is summed over, in f32 and scaled."""
    if numbers.dtype.kind == "i" and _SCALED_FORMATS[format_] is ml_dtypes.float4_e2m1fn:
        numbers = unpack_fp4(numbers, -1 if packed_along_k else -2)
    elif numbers.dtype.kind == "i":
        numbers = numbers.view(_SCALED_FORMATS[format_])
    return widen(numbers) if scale is None else apply_scale(numbers, scale, -1)


@define("ttng.warp_group_dot", effects=True, carries=True, rounds=True)
def warp_group_dot(op: Site, a: Any, b: MemRef, c: Any, uses_c: Any = None) -> Any:
    """Dots run in order, so one may take the unfinished result of another as its accumulator."""
    rank, sources = rank_of(op.type), [each for each in (a, b) if isinstance(each, MemRef)]
    left = read_shared(op, a) if isinstance(a, MemRef) else report_unfinished(op, a, rank)
    c = c.data if is_unfinished(c) else c
    if uses_c is not None:
        c = select(op.defined(uses_c), c, np.zeros(op.type.shape, op.dtype), rank)
    result = propagate_undefined(lambda *values: dot(op, *values), left, read_shared(op, b), c)
    if not op.attributes.get("isAsync"):
        return result
    cause = op.machine.state(AsyncDots).start(op, sources)
    return (
        result if isinstance(result, Undefined) else op.machine.mark_undefined(result, True, cause)
    )


@define("ttng.warp_group_dot_wait", effects=True, carries=True, variadic=True)
def wait_for_dots(op: Site, *values: Any) -> list[Any]:
    dots = op.machine.state(AsyncDots)
    dots.wait(op, op.attributes["pendings"])
    return list(map(dots.as_far_as_finished, values, map(rank_of, op.operand_types)))
