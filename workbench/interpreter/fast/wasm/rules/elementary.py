"""`exp`, `tanh` and the like for floats below f64, with the very bits of their plain meanings.

WebAssembly has no such functions. So each is fitted, piece by piece, with polynomials and a bound
on their error. Where all numbers within that bound round to the same float, that is the result.
Otherwise the op is handed over.
"""

import math
from collections.abc import Sequence
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from workbench.interpreter.dialects.math import FUNCTIONS
from workbench.interpreter.fast.wasm.code import Expr, Unsuited, choose, negate, number
from workbench.interpreter.fast.wasm.elements import narrow, read_signed, round_to
from workbench.interpreter.fast.wasm.rules.formulas import F32, F64, Computation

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
    guess, error, constant_term = _estimate(table, op, value)
    result = _round_surely(op, guess, error)
    # A zero's sign is sure only if the piece is flat, which an error of -0 tells.
    is_flat = f"(f64.eq {error} (f64.const 0))"
    op.code.guard(f"(i32.and (f32.eq {result} (f32.const 0)) {negate(is_flat)})")
    return choose(is_flat, Expr(f"(f32.demote_f64 {constant_term})", op.type), result)


def power(logarithms: int, op: Computation, base: Expr, exponent: Expr) -> Expr:
    """Writes a power as `exp(exponent * log(|base|))`, and gives it its sign."""
    keep, is_integer = partial(op.code.keep, "f64"), exponent.kind == "i64"
    y = keep(
        f"(f64.convert_i64_s {read_signed(exponent)})"
        if is_integer
        else f"(f64.promote_f32 {exponent})"
    )
    is_zero = op.code.keep("i32", f"(f32.eq {base} (f32.const 0))")
    size = op.code.let(Expr(f"(select (f32.const 1) (f32.abs {base}) {is_zero})", F32))
    logarithm, error, _ = _estimate(logarithms, op, size)
    product = keep(f"(f64.mul {y} {logarithm})")
    doublings = keep(f"(f64.nearest (f64.mul {product} (f64.const {1 / math.log(2)})))")
    rest = keep(f"(f64.sub {product} (f64.mul {doublings} (f64.const {math.log(2)})))")
    series = _polynomial([f"(f64.const {1 / math.factorial(n)})" for n in range(13, -1, -1)], rest)
    bits = Expr(f"(i64.trunc_sat_f64_s {doublings})") + 1023
    guess = keep(f"(f64.mul {series} (f64.reinterpret_i64 {bits * 2**52}))")
    share = keep(f"(f64.add (f64.mul (f64.abs {y}) {error}) (f64.const {2.0**-42}))")
    is_tame = (
        f"(i32.and (f64.lt (f64.abs {product}) (f64.const 200)) (f64.lt {share} (f64.const 1e-8)))"
    )
    op.code.guard(
        negate(is_tame),
        f"(i32.and (f32.lt {base} (f32.const 0)) (f64.ne {y} (f64.trunc {y})))",
        f"(i32.and {is_zero} (f64.le {y} (f64.const 0)))",
    )
    result = _round_surely(op, guess, f"(f64.mul {guess} {share})")
    half = keep(f"(f64.abs (f64.mul {y} (f64.const 0.5)))")
    is_odd = f"(f64.eq (f64.sub {half} (f64.floor {half})) (f64.const 0.5))"
    unsigned = choose(is_zero, Expr("(f32.const 0)", op.type), result)
    return Expr(f"(f32.copysign {unsigned} (select {base} (f32.const 1) {is_odd}))", op.type)


def _estimate(table: int, op: Computation, value: Expr) -> tuple[str, str, str]:
    """Returns the fitted value, the bound on its error and the constant term, all of f64."""
    code = op.code
    if value.kind != "f32":
        raise Unsuited
    code.guard(f"(f32.ne {value} {value})")
    bits = code.keep("i64", f"(i64.extend_i32_u (i32.reinterpret_f32 {value}))")
    piece = Expr(f"(i64.shr_u {bits} {number(_PIECE_BITS)})")
    row = code.keep("i32", narrow(piece * _ROW_BYTES + table))
    low = Expr(f"(i64.and {bits} {number(2**_PIECE_BITS - 1)})") - 2 ** (_PIECE_BITS - 1)
    scale = f"(f64.const {2.0 ** (1 - _PIECE_BITS)})"
    place = code.keep("f64", f"(f64.mul (f64.convert_i64_s {low}) {scale})")
    *terms, error = (f"(f64.load offset={at} {row})" for at in range(0, _ROW_BYTES, 8))
    return code.keep("f64", _polynomial(terms, place)), error, terms[-1]


def _polynomial(coefficients: Sequence[str], argument: str) -> str:
    return reduce(
        lambda total, term: f"(f64.add (f64.mul {total} {argument}) {term})", coefficients
    )


def _round_surely(op: Computation, guess: str, error: str) -> Expr:
    below, above = (
        op.code.let(round_to(op.code, Expr(f"(f64.{side} {guess} {error})", F64), op.type))
        for side in ("sub", "add")
    )
    op.code.guard(f"(f32.ne {below} {above})")
    return above
