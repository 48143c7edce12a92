"""The ordinary case of common ops on several elements at once, in the lanes of a v128.

All operands and the result of one op have lanes of one size. A narrower element lies in the low
bits of its lane, sign-extended. Any other op, and any op with flags, takes one element at a time.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from workbench.interpreter.dialects.arith.ops import INTEGER_PREDICATES, ordered_predicate
from workbench.interpreter.fast.wasm.code import Expr, Unsuited, WasmFunction
from workbench.interpreter.fast.wasm.elements import HALF_BIAS, first_note, width
from workbench.ir.types import Type


@dataclass(frozen=True)
class Simd:
    """Writes instructions for lanes of `bits`, whose result has elements of `type`."""

    code: WasmFunction
    type: Type
    bits: int
    predicate: Any

    def integer(self, name: str, *operands: object) -> str:
        is_missing = self.bits == 64 and name.startswith(("min", "max"))
        if is_missing or (self.bits == 64 and name.endswith("_u") and name != "shr_u"):
            raise Unsuited
        return f"(i{self.bits}x{128 // self.bits}.{name} {' '.join(map(str, operands))})"

    def real(self, name: str, type_: Type, *operands: object) -> str:
        if type_.text != f"f{self.bits}" or self.bits < 32:
            raise Unsuited
        return f"({type_}x{128 // self.bits}.{name} {' '.join(map(str, operands))})"

    def splat(self, number: int) -> str:
        count = 128 // self.bits
        return f"(v128.const i{self.bits}x{count} {f'{number % 2**self.bits} ' * count})"

    def shift(self, name: str, value: object, by: int) -> str:
        return self.integer(name, value, f"(i32.const {by})")

    def keep(self, text: str) -> str:
        return self.code.keep("v128", text)

    def read(self, sign: str, value: Expr) -> str:
        """Returns the integers as signed or unsigned numbers of the lanes' width."""
        bits = width(value.type)
        if sign == "s":
            return self.integer("neg", value) if bits == 1 else value.text
        is_whole = bits in (1, self.bits)
        return value.text if is_whole else _logic("and", value, self.splat(2**bits - 1))

    def wrap(self, text: str) -> str:
        """Cuts integers to the result's width."""
        if width(self.type) == 1:
            return _logic("and", text, self.splat(1))
        unused = self.bits - width(self.type)
        return self.shift("shr_s", self.shift("shl", text, unused), unused) if unused else text


def _logic(name: str, *operands: object) -> str:
    return f"(v128.{name} {' '.join(map(str, operands))})"


def _wrapping(name: str, op: Simd, a: Expr, b: Expr) -> str:
    if name == "mul" and op.bits == 8:  # there is no such instruction for bytes
        pairs = replace(op, bits=16)
        low = pairs.splat(0xFF)
        odd = pairs.integer("mul", _logic("andnot", a, low), pairs.shift("shr_u", b, 8))
        return op.wrap(_logic("bitselect", pairs.integer("mul", a, b), odd, low))
    return op.wrap(op.integer(name, a, b))


def _bitwise(name: str, op: Simd, a: Expr, b: Expr) -> str:
    if name != "xor":  # a defined operand may decide the result by itself
        op.code.guard(_logic("any_true", _logic("or", a.note, b.note)))
    return _logic(name, a, b)


def _extreme(name: str, op: Simd, a: Expr, b: Expr) -> str:
    return op.wrap(op.integer(name, *(op.read(name[-1], each) for each in (a, b))))


def _shift(name: str, op: Simd, a: Expr, b: Expr) -> str:
    """WebAssembly shifts all lanes alike, so unlike counts are taken one binary digit at a time."""
    if width(op.type) != op.bits:
        raise Unsuited
    op.code.guard(_logic("any_true", _logic("and", b, op.splat(-op.bits))))
    first = op.integer("extract_lane" + "_u" * (op.bits < 32), 0, b)
    are_alike = op.integer("all_true", op.integer("eq", b, op.integer("splat", first)))
    count = f"(i32.wrap_i64 {first})" if op.bits == 64 else first
    result = op.code.name("v128")
    with op.code.when(are_alike):
        op.code.add(f"(local.set {result} {op.integer(name, a, count)})", "else")
        value = a.text
        for digit in (1 << at for at in range(op.bits.bit_length() - 1)):
            stays = op.integer("eq", _logic("and", b, op.splat(digit)), op.splat(0))
            value = op.keep(_logic("bitselect", value, op.shift(name, value, digit), stays))
        op.code.add(f"(local.set {result} {value})")
    return f"(local.get {result})"


def _compare_integers(op: Simd, a: Expr, b: Expr) -> str:
    if (name := INTEGER_PREDICATES[op.predicate]) in ("eq", "ne"):
        return op.wrap(op.integer(name, a, b))
    return op.wrap(op.integer(f"{name[1:]}_{name[0]}", op.read(name[0], a), op.read(name[0], b)))


def _compare_floats(op: Simd, a: Expr, b: Expr) -> str:
    index, is_opposite = ordered_predicate(op.predicate)
    eq, gt, ge, lt, le = (op.real(name, a.type, a, b) for name in ("eq", "gt", "ge", "lt", "le"))
    holds = (op.splat(0), eq, gt, ge, lt, le, _logic("or", lt, gt), _logic("or", le, gt))[index]
    return op.wrap(_logic("not", holds) if is_opposite else holds)


def _real(name: str, op: Simd, *operands: Expr) -> str:
    return op.real(name, op.type, *operands)


def _extreme_number(name: str, op: Simd, a: Expr, b: Expr) -> str:
    unless_b = _logic("bitselect", a, _real(name, op, a, b), _real("ne", op, b, b))
    return _logic("bitselect", b, unless_b, _real("ne", op, a, a))


def _resize(sign: str, op: Simd, value: Expr) -> str:
    return op.wrap(op.read(sign, value))


def _from_integer(sign: str, op: Simd, value: Expr) -> str:
    if op.bits != 32:
        raise Unsuited
    return op.real(f"convert_i32x4_{sign}", op.type, op.read(sign, value))


def _widen_float(op: Simd, value: Expr) -> str:
    """As `elements.from_bits`."""
    if op.type.text != "f32" or op.bits != 32 or width(value.type) != 16:
        raise Unsuited
    if value.type.text == "bf16":
        return op.shift("shl", value, 16)
    moved = op.keep(_logic("and", op.shift("shl", value, 13), op.splat(0x8FFFE000)))
    finite = op.real("mul", op.type, moved, f"(f32x4.splat (f32.const {HALF_BIAS}))")
    exponent = op.splat(0x0F800000)
    is_other = op.integer("eq", _logic("and", moved, exponent), exponent)
    return _logic("bitselect", _logic("or", moved, op.splat(0x7F800000)), finite, is_other)


def _bitcast(op: Simd, value: Expr) -> str:
    if not width(op.type) == width(value.type) == op.bits:
        raise Unsuited
    return value.text


_REAL = {
    **{f"arith.{name}f": name for name in ("add", "sub", "mul", "div", "neg")},
    **{f"math.{name}": name for name in ("sqrt", "ceil", "floor", "trunc")},
    **{"arith.minimumf": "min", "arith.maximumf": "max", "math.absf": "abs"},
    **{"math.roundeven": "nearest", "math.fma": "relaxed_madd"},
}
_FORMULAS: dict[str, Callable[..., str]] = {
    **{name: partial(_real, instruction) for name, instruction in _REAL.items()},
    **{f"arith.{name}i": partial(_wrapping, name) for name in ("add", "sub", "mul")},
    **{f"arith.{name}i": partial(_bitwise, name) for name in ("and", "or", "xor")},
    **{f"arith.{name}numf": partial(_extreme_number, name) for name in ("min", "max")},
    **{f"arith.{n}{s}i": partial(_extreme, f"{n}_{s}") for n in ("min", "max") for s in "su"},
    **{f"arith.shr{sign}i": partial(_shift, f"shr_{sign}") for sign in "su"},
    **{f"arith.ext{sign}i": partial(_resize, sign) for sign in "su"},
    **{f"arith.{sign}itofp": partial(_from_integer, sign) for sign in "su"},
    "arith.shli": partial(_shift, "shl"),
    "arith.cmpi": _compare_integers,
    "arith.cmpf": _compare_floats,
    "arith.extf": _widen_float,
    "arith.bitcast": _bitcast,
}


def compute_lanes(name: str, op: Simd, *operands: Expr) -> Expr:
    """Writes the op. Its result is undefined where an operand is."""
    if name == "arith.select":
        condition, a, b = operands
        holds = op.keep(op.read("s", condition))
        chosen = replace(a, note=op.keep(_logic("bitselect", a.note, b.note, holds)))
        text, note = _logic("bitselect", a, b, holds), first_note(condition, chosen)
    elif name in _FORMULAS:
        text, note = _FORMULAS[name](op, *operands), first_note(*operands)
    else:
        raise Unsuited
    return op.code.let(Expr(text, op.type, note, lane_bytes=op.bits // 8))
