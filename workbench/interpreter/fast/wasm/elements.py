"""Single elements: their constants, their rounding, and how they lie in the sandbox's memory."""

from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np

from workbench.interpreter.fast.wasm.code import Expr, WasmFunction, kind_of, number
from workbench.ir.types import IntegerType, Type, dtype_of

NARROW_FLOATS = ("f16", "bf16")
SIMD_BYTES = 16
NO_NOTES = "(v128.const i64x2 0 0)"
HALF_BIAS = 2.0**112
"""The bits of an f16, read as the same fields of an f32, are smaller by this factor."""


def is_element(type_: Type) -> bool:
    """Whether compiled code can compute with scalars of this type."""
    if isinstance(type_, IntegerType):
        return 0 < type_.width <= 64 and not type_.unsigned
    return type_.text in (*NARROW_FLOATS, "f32", "f64")


def size_of(type_: Type) -> int:
    return dtype_of(type_).itemsize


def constant(value: Any, type_: Type) -> Expr:
    if isinstance(type_, IntegerType):
        return number(int(value), type_)
    kind = kind_of(type_)
    pattern = np.asarray(value).astype(f"float{kind[1:]}").view(f"int{kind[1:]}")
    text = f"({kind}.reinterpret_i{kind[1:]} (i{kind[1:]}.const {pattern}))"
    return Expr(text, type_, constant=value)


def narrow(address: Expr) -> str:
    """Addresses are computed in 64 bits, and the sandbox has 32."""
    if address.constant is None:
        return f"(i32.wrap_i64 {address})"
    return f"(i32.const {address.constant % 2**32})"


def read_bytes(address: Expr | int, size: int, memory: str = "$data") -> str:
    """Loads 1, 2, 4 or 8 bytes as an i64 with its sign, or 16 as a v128."""
    instruction = {8: "i64.load", 16: "v128.load"}.get(size, f"i64.load{8 * size}_s")
    return f"({instruction} {memory} {narrow(number(address))})"


def write_bytes(address: Expr | int, size: int, value: Expr | str, memory: str = "$data") -> str:
    instruction = {8: "i64.store", 16: "v128.store"}.get(size, f"i64.store{8 * size}")
    return f"({instruction} {memory} {narrow(number(address))} {value})"


def load(code: WasmFunction, address: Expr, type_: Type) -> Expr:
    """Loads an element with its note, without any check."""
    at = narrow(address)
    if isinstance(type_, IntegerType):
        text = read_bytes(address, size_of(type_))
    elif type_.text in NARROW_FLOATS:
        text = from_bits(code, f"(i32.load16_s $data {at})", type_)
    else:
        text = f"({type_}.load $data {at})"
    return code.let(Expr(text, type_, f"(i32.load8_u $notes {at})"))


def store(code: WasmFunction, address: Expr, value: Expr) -> None:
    at, type_ = narrow(address), value.type
    if value.is_wide:
        return _store_wide(code, at, value)
    if isinstance(type_, IntegerType):
        code.add(write_bytes(address, size_of(type_), value))
    elif type_.text in NARROW_FLOATS:
        code.add(f"(i32.store16 $data {at} {to_bits(code, value)})")
    else:
        code.add(f"({type_}.store $data {at} {value})")
    code.add(f"{at} {value.note or '(i32.const 0)'} i32.store8 $notes")


def load_wide(code: WasmFunction, address: Expr, type_: Type, lane: int, is_splat: bool) -> Expr:
    """Loads an element into each lane of `lane` bytes: one after another, or the same one."""
    size = size_of(type_)
    taken = size if is_splat else size * SIMD_BYTES // lane
    instruction = "v128.load" if taken == SIMD_BYTES else f"v128.load{8 * taken}_splat"
    data, notes = (f"({instruction} {memory} {narrow(address)})" for memory in ("$data", "$notes"))
    while size < lane:
        widen = f"i{16 * size}x{8 // size}.extend_low_i{8 * size}x{16 // size}"
        data, notes, size = f"({widen}_s {data})", f"({widen}_u {notes})", 2 * size
    return code.let(Expr(data, type_, notes, lane_bytes=lane))


def _store_wide(code: WasmFunction, at: str, value: Expr) -> None:
    kept = [byte for byte in range(SIMD_BYTES) if byte % value.lane_bytes < size_of(value.type)]
    order = " ".join(map(str, np.resize(kept, SIMD_BYTES)))
    for memory, lanes in (("$data", value.text), ("$notes", value.note)):
        if len(kept) == SIMD_BYTES:
            code.add(f"(v128.store {memory} {at} {lanes})")
        else:
            packed = f"(i8x16.shuffle {order} {lanes} {lanes})"
            code.add(f"(v128.store{8 * len(kept)}_lane {memory} 0 {at} {packed})")


def from_bits(code: WasmFunction, pattern: str, type_: Type) -> str:
    """Converts the 16 bits of a narrow float, sign-extended to an i32, to an f32."""
    if type_.text == "bf16":
        return f"(f32.reinterpret_i32 (i32.shl {pattern} (i32.const 16)))"
    moved = code.keep("i32", f"(i32.and (i32.shl {pattern} (i32.const 13)) (i32.const 0x8fffe000))")
    finite = f"(f32.mul (f32.reinterpret_i32 {moved}) (f32.const {HALF_BIAS}))"
    other = f"(f32.reinterpret_i32 (i32.or {moved} (i32.const 0x7f800000)))"
    exponent = f"(i32.and {moved} (i32.const 0x0f800000))"
    return f"(select {other} {finite} (i32.eq {exponent} (i32.const 0x0f800000)))"


def to_bits(code: WasmFunction, value: Expr) -> str:
    """The reverse of `from_bits`. The upper 16 bits of the i32 mean nothing."""
    if value.type.text == "bf16":
        return f"(i32.shr_u (i32.reinterpret_f32 {value}) (i32.const 16))"
    moved = code.keep("i32", f"(i32.reinterpret_f32 (f32.div {value} (f32.const {HALF_BIAS})))")
    sign = f"(i32.and (i32.shr_u {moved} (i32.const 16)) (i32.const 0x8000))"
    return f"(i32.or {sign} (i32.and (i32.shr_u {moved} (i32.const 13)) (i32.const 0x7fff)))"


def round_to(code: WasmFunction, value: Expr, type_: Type) -> Expr:
    """Rounds a float to the nearest of another float type, ties to even."""
    if value.type == type_:
        return value
    wide = value.text if value.kind == "f64" else f"(f64.promote_f32 {value})"
    if type_.text == "f64":
        return Expr(wide, type_)
    if type_.text == "f32":
        return Expr(f"(f32.demote_f64 {value})" if value.kind == "f64" else value.text, type_)
    # Adding a power of two that is large enough pushes the unwanted digits out of an f64.
    info, wide = ml_dtypes.finfo(dtype_of(type_)), code.keep("f64", wide)
    least, most = ((1023 + exponent) << 52 for exponent in (info.minexp, info.maxexp))
    power = code.keep("i64", f"(i64.and (i64.reinterpret_f64 {wide}) (i64.const {0x7FF << 52}))")
    for bound, beyond in ((number(least), "lt_s"), (number(most), "gt_s")):
        power = code.keep("i64", f"(select {bound} {power} (i64.{beyond} {power} {bound}))")
    shift = f"(f64.reinterpret_i64 (i64.add {power} (i64.const {(52 - info.nmant) << 52})))"
    size = f"(f64.sub (f64.add (f64.abs {wide}) {shift}) {shift})"
    text = f"(f32.demote_f64 (f64.copysign {size} {wide}))"
    if type_.text == "f16":  # overflows where an f16 does
        text = f"(f32.div (f32.mul {text} (f32.const {HALF_BIAS})) (f32.const {HALF_BIAS}))"
    return code.let(Expr(text, type_))


def read_signed(value: Expr) -> Expr:
    return number(0) - value if width(value.type) == 1 else value


def read_unsigned(value: Expr) -> Expr:
    bits = width(value.type)
    if bits in (1, 64):
        return value
    if value.constant is not None:
        return number(value.constant % 2**bits)
    return Expr(f"(i64.and {value} {number(2**bits - 1)})")


def wrap(value: Expr | str, type_: Type) -> Expr:
    """Cuts a 64-bit integer to the type's width."""
    bits, unused = width(type_), number(64 - width(type_))
    if bits == 64:
        return (
            replace(value, type=type_, cell=None) if isinstance(value, Expr) else Expr(value, type_)
        )
    if bits == 1:
        return Expr(f"(i64.and {value} (i64.const 1))", type_)
    if bits in (8, 16, 32):
        return Expr(f"(i64.extend{bits}_s {value})", type_)
    return Expr(f"(i64.shr_s (i64.shl {value} {unused}) {unused})", type_)


def width(type_: Type) -> int:
    return type_.width if isinstance(type_, IntegerType) else 8 * size_of(type_)


def is_true(value: Expr) -> str:
    return f"(i32.wrap_i64 {value})"


def first_note(*values: Expr) -> str:
    """The note of the first of these values that is undefined."""
    notes = list(dict.fromkeys(value.note for value in values if value.note))
    text = notes.pop() if notes else ""
    for note in reversed(notes):
        if values[0].is_wide:
            is_defined = f"(i8x16.eq {note} {NO_NOTES})"
            text = f"(v128.or {note} (v128.and {text} {is_defined}))"
        else:
            text = f"(select {note} {text} {note})"
    return text
