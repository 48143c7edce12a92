"""Atomic updates on a GPU: by PTX's instruction where it has one, else by compare-and-swap."""

from collections.abc import Callable
from functools import partial

from workbench.backends.codegen.emit import (
    POINTER,
    Scalar,
    cast,
    constant,
    impure,
    integer,
    resize,
    size_of,
)
from workbench.backends.codegen.flow import Variable, choose, repeat
from workbench.backends.codegen.numbers import Combining, bits_of, compare_floats, intrinsic

_INTEGER_INSTRUCTIONS = {
    "add": "add", "sub": "sub", "and": "_and", "or": "_or", "xor": "_xor", "assign": "xchg",
    "maxsi": "max", "minsi": "min", "maxui": "umax", "minui": "umin",
}  # fmt: skip
_INSTRUCTIONS = {
    "i32": _INTEGER_INSTRUCTIONS,
    "i64": _INTEGER_INSTRUCTIONS,
    "f16": {"add": "fadd"},
    "f32": {"add": "fadd", "assign": "xchg"},
    "f64": {"add": "fadd", "assign": "xchg"},
}
_ABSORBS_SUBNORMALS = 2.0**-100
"""Adding an f32 of at least this size hides any subnormal number, and cannot give one."""


def update_atomically(address: Scalar, type_: str, update: Callable[[Scalar], Scalar]) -> Scalar:
    """Replaces an element by `update` of it, and gives what was there."""
    by_swapping = partial(_compare_and_swap, address, type_, update)
    if not isinstance(update, Combining) or update.kind not in _INSTRUCTIONS.get(type_, ()):
        return by_swapping()
    text = (
        f"llvm.atomicrmw {_INSTRUCTIONS[type_][update.kind]} %s, %s monotonic : {POINTER}, {type_}"
    )
    natively = partial(impure, type_, text, address, update.operand)
    if (type_, update.kind) != ("f32", "add"):
        return natively()
    # PTX's f32 addition flushes subnormal numbers to zero, so tiny terms take the slow way.
    size, least = intrinsic("fabs", update.operand), constant(_ABSORBS_SUBNORMALS, type_)
    return choose(compare_floats("uge", size, least), natively, by_swapping)


def _compare_and_swap(address: Scalar, type_: str, update: Callable[[Scalar], Scalar]) -> Scalar:
    bits = f"i{8 * size_of(type_)}"
    pair = f"!llvm.struct<({bits}, i1)>"
    seen, old = Variable.holding(integer(0, bits)), Variable(type_)  # 0 is a first guess
    with repeat() as go_on_if:
        expected = seen.get()
        old.set(cast("trunc" if type_[0] == "i" else "bitcast", expected, type_))
        new = resize(bits_of(update(old.get())), bits, type_ != "i1")
        text = f"llvm.cmpxchg %s, %s, %s monotonic monotonic : {POINTER}, {bits}"
        outcome = impure(pair, text, address, expected, new)
        seen.set(impure(bits, f"llvm.extractvalue %s[0] : {pair}", outcome))
        go_on_if(~impure("i1", f"llvm.extractvalue %s[1] : {pair}", outcome))
    return old.get()
