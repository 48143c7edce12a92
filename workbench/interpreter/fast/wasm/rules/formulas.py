"""The ordinary case of each op on scalars, as a WebAssembly expression.

A formula guards against all that makes poison or a fault. It may guard against more, if that is
rare and cheaper to test.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from workbench.interpreter.dialects.arith.ops import INTEGER_PREDICATES, ordered_predicate
from workbench.interpreter.fast.wasm import elements
from workbench.interpreter.fast.wasm.code import (
    I64,
    TRUE,
    Expr,
    Unsuited,
    WasmFunction,
    any_of,
    choose,
    compare,
    kind_of,
    negate,
    number,
)
from workbench.interpreter.fast.wasm.elements import (
    NARROW_FLOATS,
    read_signed,
    read_unsigned,
    round_to,
    width,
    wrap,
)
from workbench.interpreter.fast.wasm.rules.simd import Simd, compute_lanes
from workbench.ir.types import IntegerType, Type, scalar_type

F32, F64 = scalar_type("f32"), scalar_type("f64")
_READERS = {"s": read_signed, "u": read_unsigned}


@dataclass(frozen=True)
class Computation:
    """What a formula needs to know of its op."""

    code: WasmFunction
    type: Type
    """Of one element of the result."""
    promises: frozenset[str] = frozenset()
    attributes: Any = None


FORMULAS: dict[str, Callable[..., Expr]] = {}
"""By the name of the op: `formula(computation, *operands)`."""


def compute(name: str, op: Computation, *operands: Expr) -> Expr:
    """Writes the op. Its result is undefined where an operand is."""
    if operands[0].is_wide:
        if op.promises:
            raise Unsuited
        predicate = op.attributes and op.attributes.get("predicate")
        lanes = Simd(op.code, op.type, 8 * operands[0].lane_bytes, predicate)
        return compute_lanes(name, lanes, *operands)
    result = FORMULAS[name](op, *operands)
    note = result.note if "select" in name else elements.first_note(*operands)
    return op.code.let(replace(result, type=op.type, note=note, cell=None))


def _formula(*names: str) -> Callable[[Callable[..., Expr]], Callable[..., Expr]]:
    def register(function: Callable[..., Expr]) -> Callable[..., Expr]:
        FORMULAS.update(dict.fromkeys(names, function))
        return function

    return register


def _i64(instruction: str, *operands: Expr | int) -> Expr:
    return Expr(f"(i64.{instruction} {' '.join(str(number(x)) for x in operands)})")


def _bit(condition: str) -> Expr:
    return Expr(f"(i64.extend_i32_u {condition or '(i32.const 0)'})")


def _wrapping(name: str, op: Computation, a: Expr, b: Expr) -> Expr:
    result = op.code.let(wrap(_i64(name, a, b), op.type))
    flags = [sign for sign in "su" if f"n{sign}w" in op.promises]
    if flags and width(op.type) <= 32:
        for read in map(_READERS.__getitem__, flags):
            op.code.guard(compare("ne", _i64(name, read(a), read(b)), read(result)))
    elif flags and width(op.type) < 64:
        raise Unsuited
    elif flags and name == "mul":
        bias = 0 if "u" in flags else 2**31
        op.code.guard(compare("ge_u", _i64("or", a + bias, b + bias), 2**31 + bias))
    elif "u" in flags and ("s" in flags or name == "sub"):
        op.code.guard(compare("lt_s", _i64("or", _i64("or", a, b), result), 0))
    elif flags == ["u"]:
        op.code.guard(compare("lt_u", result, a))
    elif flags:
        other = _i64("xor", b, result if name == "add" else a)
        op.code.guard(compare("lt_s", _i64("and", _i64("xor", a, result), other), 0))
    return result


def divide(rounding: str, sign: str, op: Computation, a: Expr, b: Expr) -> Expr:
    """`rounding` is `floor`, `ceil`, `rem` for the remainder, or empty to round toward zero."""
    a, b = _READERS[sign](a), _READERS[sign](b)
    op.code.guard(compare("le_u", b + 1, 1) if sign == "s" else compare("eq", b, 0))
    quotient, rest = _i64(f"div_{sign}", a, b), _i64(f"rem_{sign}", a, b)
    if "exact" in op.promises:
        op.code.guard(compare("ne", rest, 0))
    if rounding in ("floor", "ceil"):
        side = compare("lt_s" if rounding == "floor" else "ge_s", _i64("xor", a, b), 0)
        moves = _bit(f"(i32.and {compare('ne', rest, 0)} {side if sign == 's' else TRUE})")
        quotient = quotient - moves if rounding == "floor" else quotient + moves
    return wrap(rest if rounding == "rem" else quotient, op.type)


def _shift(name: str, op: Computation, a: Expr, b: Expr) -> Expr:
    op.code.guard(compare("ge_u", read_unsigned(b), width(op.type)))
    result = op.code.let(wrap(_i64(name, _READERS.get(name[-1], read_signed)(a), b), op.type))
    for sign, read in _READERS.items():
        if f"n{sign}w" in op.promises:
            op.code.guard(compare("ne", _i64(f"shr_{sign}", read(result), b), read(a)))
    if "exact" in op.promises:
        op.code.guard(compare("ne", wrap(_i64("shl", result, b), op.type), a))
    return result


def _extreme(name: str, op: Computation, a: Expr, b: Expr) -> Expr:
    return choose(compare(name, *map(_READERS[name[-1]], (a, b))), a, b)


def _bitwise(name: str, op: Computation, a: Expr, b: Expr) -> Expr:
    if name != "xor":  # a defined operand may decide the result by itself
        op.code.guard(a.note, b.note)
    if "disjoint" in op.promises:
        op.code.guard(compare("ne", _i64("and", a, b), 0))
    return _i64(name, a, b)


for _name in ("add", "sub", "mul"):
    FORMULAS[f"arith.{_name}i"] = partial(_wrapping, _name)
for _name in ("and", "or", "xor"):
    FORMULAS[f"arith.{_name}i"] = partial(_bitwise, _name)
for _sign in "su":
    FORMULAS[f"arith.div{_sign}i"] = partial(divide, "", _sign)
    FORMULAS[f"arith.rem{_sign}i"] = partial(divide, "rem", _sign)
    FORMULAS[f"arith.ceildiv{_sign}i"] = partial(divide, "ceil", _sign)
    FORMULAS[f"arith.shr{_sign}i"] = partial(_shift, f"shr_{_sign}")
    FORMULAS[f"arith.max{_sign}i"] = partial(_extreme, f"gt_{_sign}")
    FORMULAS[f"arith.min{_sign}i"] = partial(_extreme, f"lt_{_sign}")
FORMULAS["arith.floordivsi"] = partial(divide, "floor", "s")
FORMULAS["arith.shli"] = partial(_shift, "shl")
FORMULAS["math.absi"] = lambda op, a: wrap(choose(compare("lt_s", a, 0), a * -1, a), op.type)
FORMULAS["math.ctpop"] = lambda op, a: wrap(_i64("popcnt", read_unsigned(a)), op.type)


@_formula("math.ctlz")
def _leading_zeros(op: Computation, a: Expr) -> Expr:
    return wrap(_i64("clz", read_unsigned(a)) - (64 - width(op.type)), op.type)


@_formula("math.cttz")
def _trailing_zeros(op: Computation, a: Expr) -> Expr:
    return wrap(_i64("ctz", _i64("or", a, 2 ** width(op.type))), op.type)


def _partial_function(name: str, op: Computation, a: Expr) -> Expr:
    """With its flag set, the intrinsic gives poison for 0, or for the least integer."""
    if op.attributes.get("is_zero_poison") or op.attributes.get("is_int_min_poison"):
        least = -(2 ** (width(op.type) - 1))
        op.code.guard(compare("eq", read_signed(a), least if name == "absi" else 0))
    return FORMULAS[f"math.{name}"](op, a)


for _name in ("absi", "ctlz", "cttz"):
    FORMULAS[f"llvm.intr.{_name.removesuffix('i')}"] = partial(_partial_function, _name)


def _funnel_shift(is_left: bool, op: Computation, high: Expr, low: Expr, by: Expr) -> Expr:
    bits = number(width(op.type))
    by = op.code.let(_i64("rem_u", read_unsigned(by), bits))
    left, right = (by, bits - by) if is_left else (bits - by, by)
    joined = _i64("or", _i64("shl", high, left), _i64("shr_u", read_unsigned(low), right))
    return choose(compare("eq", by, 0), high if is_left else low, wrap(joined, op.type))


FORMULAS["llvm.intr.fshl"] = partial(_funnel_shift, True)
FORMULAS["llvm.intr.fshr"] = partial(_funnel_shift, False)


def _high_product(sign: str, op: Computation, a: Expr, b: Expr) -> Expr:
    let, bits = op.code.let, width(op.type)
    a, b = (let(_READERS[sign](x)) for x in (a, b))
    if bits <= 32:
        return wrap(_i64(f"shr_{sign}", a * b, bits), op.type)
    if bits != 64:
        raise Unsuited

    def halves(x: Expr) -> tuple[Expr, Expr]:
        return let(_i64("and", x, 2**32 - 1)), let(_i64(f"shr_{sign}", x, 32))

    (a_low, a_high), (b_low, b_high) = halves(a), halves(b)
    middle, carry = halves(let(a_high * b_low + _i64("shr_u", a_low * b_low, 32)))
    return a_high * b_high + carry + halves(let(a_low * b_high + middle))[1]


def _carry(op: Computation, a: Expr, b: Expr) -> Expr:
    return _bit(compare("lt_u", read_unsigned(wrap(a + b, a.type)), read_unsigned(a)))


TWO_RESULTS = {
    "arith.addui_extended": ("arith.addi", "carry"),
    **{f"arith.mul{sign}i_extended": ("arith.muli", f"high product {sign}") for sign in "su"},
}
"""The formula for each result."""
FORMULAS |= {"carry": _carry, **{f"high product {s}": partial(_high_product, s) for s in "su"}}


@_formula("arith.cmpi", "index.cmp")
def _compare_integers(op: Computation, a: Expr, b: Expr) -> Expr:
    given = op.attributes
    name = given["pred"].word if "pred" in given else INTEGER_PREDICATES[given["predicate"]]
    if name not in ("eq", "ne"):
        a, b, name = _READERS[name[0]](a), _READERS[name[0]](b), f"{name[1:]}_{name[0]}"
    return _bit(compare(name, a, b))


@_formula("arith.select")
def _select(op: Computation, condition: Expr, a: Expr, b: Expr) -> Expr:
    holds, none = elements.is_true(condition), "(i32.const 0)"
    note = f"(select {a.note or none} {b.note or none} {holds})" if a.note or b.note else ""
    return replace(choose(holds, a, b), note=elements.first_note(condition, replace(a, note=note)))


def _float(instruction: str, op: Computation, *operands: Expr) -> Expr:
    kind = kind_of(op.type)
    result = Expr(f"({kind}.{instruction} {' '.join(map(str, operands))})", scalar_type(kind))
    is_exact = instruction not in ("add", "sub", "mul", "div", "sqrt")
    return result if is_exact else round_to(op.code, result, op.type)


def _is_nan(value: Expr) -> str:
    return f"({value.kind}.ne {value} {value})"


def _extreme_number(name: str, op: Computation, a: Expr, b: Expr) -> Expr:
    return choose(_is_nan(a), b, choose(_is_nan(b), a, _float(name, op, a, b)))


for _name in ("add", "sub", "mul", "div", "neg"):
    FORMULAS[f"arith.{_name}f"] = partial(_float, _name)
for _name in ("max", "min"):
    FORMULAS[f"arith.{_name}imumf"] = partial(_float, _name)
    FORMULAS[f"arith.{_name}numf"] = partial(_extreme_number, _name)
for _name in ("ceil", "floor", "trunc", "sqrt", "copysign"):
    FORMULAS[f"math.{_name}"] = partial(_float, _name)
FORMULAS["math.absf"] = partial(_float, "abs")
FORMULAS["math.roundeven"] = partial(_float, "nearest")
FORMULAS["math.isnan"] = lambda op, a: _bit(_is_nan(a))
FORMULAS["math.clampf"] = lambda op, a, low, high: _float(
    "max", op, _float("min", op, a, high), low
)


def _beside_infinity(relation: str, op: Computation, a: Expr) -> Expr:
    return _bit(f"({a.kind}.{relation} ({a.kind}.abs {a}) ({a.kind}.const inf))")


FORMULAS["math.isinf"] = partial(_beside_infinity, "eq")
FORMULAS["math.isfinite"] = partial(_beside_infinity, "lt")


@_formula("math.round")
def _round_half_away(op: Computation, a: Expr) -> Expr:
    kind, whole = a.kind, op.code.let(_float("trunc", op, a))
    rest = f"({kind}.abs ({kind}.sub {a} {whole}))"
    away = f"({kind}.add {whole} ({kind}.copysign ({kind}.const 1) {a}))"
    return choose(f"({kind}.ge {rest} ({kind}.const 0.5))", Expr(away, op.type), whole)


@_formula("arith.remf")
def _remainder(op: Computation, a: Expr, b: Expr) -> Expr:
    """A fused sum gives it exactly, unless the quotient was rounded up to a whole number."""
    wide = Computation(op.code, F64)
    x, y = (op.code.let(_float("abs", wide, round_to(op.code, each, F64))) for each in (a, b))
    quotient = _float("neg", wide, _float("trunc", wide, _float("div", wide, x, y)))
    rest = op.code.let(_fused(wide, quotient, y, x))
    op.code.guard(negate(f"(i32.and (f64.ge {rest} (f64.const 0)) (f64.lt {rest} {y}))"))
    return _float("copysign", op, round_to(op.code, rest, F32 if a.kind == "f32" else F64), a)


@_formula("math.fma")
def _fused(op: Computation, a: Expr, b: Expr, c: Expr) -> Expr:
    if op.type.text not in NARROW_FLOATS:
        lanes = "f32x4" if a.kind == "f32" else "f64x2"
        splats = " ".join(f"({lanes}.splat {each})" for each in (a, b, c))
        return Expr(f"({lanes}.extract_lane 0 ({lanes}.relaxed_madd {splats}))", op.type)
    wide = Computation(op.code, F64)
    a, b, c = (round_to(op.code, each, F64) for each in (a, b, c))
    product = op.code.let(_float("mul", wide, a, b))  # exact
    total = op.code.let(_float("add", wide, product, c))
    # Rounding twice matters only if the product is a tie, and the f64 lost all of a tiny `c`.
    op.code.guard(f"(i32.and (f64.eq {total} {product}) (f64.ne {c} (f64.const 0)))")
    return round_to(op.code, total, op.type)


@_formula("arith.cmpf")
def _compare_floats(op: Computation, a: Expr, b: Expr) -> Expr:
    index, is_opposite = ordered_predicate(op.attributes["predicate"])
    eq, gt, ge, lt, le = (f"({a.kind}.{name} {a} {b})" for name in ("eq", "gt", "ge", "lt", "le"))
    holds = ("", eq, gt, ge, lt, le, any_of(lt, gt), any_of(le, gt))[index]
    return _bit(negate(holds) if is_opposite else holds)


def _resize(sign: str, op: Computation, value: Expr) -> Expr:
    if "nneg" in op.promises:
        op.code.guard(compare("lt_s", read_signed(value), 0))
    result = op.code.let(wrap(_READERS[sign](value), op.type))
    for flag, read in _READERS.items():
        if f"n{flag}w" in op.promises:
            op.code.guard(compare("ne", read(result), read(value)))
    return result


def _from_integer(sign: str, op: Computation, value: Expr) -> Expr:
    whole = _resize(sign, replace(op, type=I64), value)
    if op.type.text in NARROW_FLOATS and width(value.type) > 32:
        op.code.guard(compare("ge_u", whole + 2**52, 2**53))
    through = F32 if op.type == F32 else F64
    return round_to(op.code, Expr(f"({through}.convert_i64_{sign} {whole})", through), op.type)


def _to_integer(sign: str, op: Computation, value: Expr) -> Expr:
    wide, bits = round_to(op.code, value, F64), width(op.type)
    least, end = (-(2.0 ** (bits - 1)), 2.0 ** (bits - 1)) if sign == "s" else (0.0, 2.0**bits)
    inside = f"(i32.and (f64.ge {wide} (f64.const {least})) (f64.lt {wide} (f64.const {end})))"
    op.code.guard(negate(inside))
    return wrap(f"(i64.trunc_sat_f64_{sign} {wide})", op.type)


for _sign in "su":
    FORMULAS[f"arith.ext{_sign}i"] = partial(_resize, _sign)
    FORMULAS[f"arith.{_sign}itofp"] = partial(_from_integer, _sign)
    FORMULAS[f"arith.fpto{_sign}i"] = partial(_to_integer, _sign)
FORMULAS["llvm.ptrtoint"] = partial(_resize, "u")


@_formula("arith.truncf", "arith.extf")
def _convert_float(op: Computation, value: Expr) -> Expr:
    if op.attributes and op.attributes.get("roundingmode"):
        raise Unsuited
    return round_to(op.code, value, op.type)


@_formula("arith.bitcast")
def _bitcast(op: Computation, value: Expr) -> Expr:
    bits = width(op.type)
    if bits != width(value.type):
        raise Unsuited
    if not isinstance(value.type, IntegerType):
        pattern = f"(i{bits}.reinterpret_f{bits} {value})"
        pattern = elements.to_bits(op.code, value) if bits == 16 else pattern
        value = wrap(
            pattern if bits == 64 else f"(i64.extend_i32_s {pattern})", scalar_type(f"i{bits}")
        )
    if isinstance(op.type, IntegerType):
        return value
    pattern = value.text if bits == 64 else f"(i32.wrap_i64 {value})"
    if bits == 16:
        return Expr(elements.from_bits(op.code, pattern, op.type), op.type)
    return Expr(f"(f{bits}.reinterpret_i{bits} {pattern})", op.type)


def product(factors: Any) -> Expr:
    result: Expr = math.prod(factors, start=number(1))
    return result
