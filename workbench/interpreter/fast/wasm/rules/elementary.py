"""`exp`, `tanh` and the like for floats below f64, with the very bits of their plain meanings.

WebAssembly has no such functions. So each is fitted, piece by piece, with polynomials and a bound
on their error. Where all numbers within that bound round to the same float, that is the result.
Otherwise the op is handed over.
"""

from functools import cache
from typing import Any

import numpy as np

from workbench.interpreter.dialects.math import FUNCTIONS
from workbench.interpreter.fast.wasm.code import Expr, Unsuited, number
from workbench.interpreter.fast.wasm.elements import narrow, round_to
from workbench.interpreter.fast.wasm.rules.formulas import F64, Computation

SMOOTH_FUNCTIONS = [name for name in FUNCTIONS if name not in ("round", "powf", "atan2")]
_PIECE_BITS = 18
"""The f32 numbers that differ only in these low bits form one piece."""
_TERMS = 10
_ROW_BYTES = 8 * (_TERMS + 1)
_SAFETY = 8


@cache
@np.errstate(all="ignore")
def fit(name: str) -> Any:
    """Returns a row for each piece: coefficients for an argument from -1 to 1, and the error."""
    firsts = np.arange(2 ** (32 - _PIECE_BITS), dtype=np.uint32) << _PIECE_BITS
    first, second = (x.view(np.float32).astype(np.float64) for x in (firsts, firsts + 1))
    half = np.where(np.isfinite(first), (second - first) * 2.0 ** (_PIECE_BITS - 1), 0)
    # Chebyshev's nodes, and between them the points at which the error peaks.
    places = np.cos(np.linspace(0, np.pi, 2 * _TERMS + 1))
    values = FUNCTIONS[name](first[:, None] + half[:, None] * (places + 1))
    powers = np.vander(places, _TERMS)
    rises = values - values[:, :1]  # far smaller than the values, so little is lost in rounding
    coefficients = rises[:, 1::2] @ np.linalg.inv(powers[1::2]).T
    error = _SAFETY * np.abs(coefficients @ powers.T - rises).max(1)
    coefficients[:, -1] += values[:, 0]
    rows = np.column_stack([coefficients, error + 2.0**-46 * np.abs(values).max(1)])
    ends = values.astype(np.float32)
    is_flat = (ends == ends[:, :1]).all(1) & ((ends[:, 0] == 0) | np.isinf(ends[:, 0]))
    rows[is_flat] = -0.0  # adding these changes no sign
    rows[is_flat, -2] = ends[is_flat, 0]
    return rows


def evaluate(table: int, op: Computation, value: Expr) -> Expr:
    """Writes the function whose fitted rows lie at the address `table`."""
    code = op.code
    if value.kind != "f32":
        raise Unsuited
    bits = code.keep("i64", f"(i64.extend_i32_u (i32.reinterpret_f32 {value}))")
    piece = Expr(f"(i64.shr_u {bits} {number(_PIECE_BITS)})")
    row = code.keep("i32", narrow(piece * _ROW_BYTES + table))
    low = Expr(f"(i64.and {bits} {number(2**_PIECE_BITS - 1)})") - 2 ** (_PIECE_BITS - 1)
    scale = f"(f64.const {2.0 ** (1 - _PIECE_BITS)})"
    place = code.keep("f64", f"(f64.mul (f64.convert_i64_s {low}) {scale})")
    first, *others, error = (f"(f64.load offset={at} {row})" for at in range(0, _ROW_BYTES, 8))
    for coefficient in others:
        first = f"(f64.add (f64.mul {first} {place}) {coefficient})"
    guess = code.keep("f64", first)
    below, above = (
        code.let(round_to(code, Expr(f"(f64.{side} {guess} {error})", F64), op.type))
        for side in ("sub", "add")
    )
    # A zero's sign is sure only if the piece is flat, which an error of -0 tells.
    is_zero = f"(i32.and (f32.eq {above} (f32.const 0)) (f64.ne {error} (f64.const 0)))"
    code.guard(f"(f32.ne {below} {above})", f"(f32.ne {value} {value})", is_zero)
    sign = f"(f32.demote_f64 (f64.load offset={_ROW_BYTES - 16} {row}))"
    return Expr(f"(select {sign} {above} (f64.eq {error} (f64.const 0)))", op.type)
