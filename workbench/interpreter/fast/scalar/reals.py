"""Templates for arithmetic on scalar floats, which stay NumPy's so that they round as they must.

To add a Python float to -0 is the quickest way to round it to the type of that zero.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.arith.ops import ordered_predicate
from workbench.interpreter.dialects.math import FUNCTIONS
from workbench.interpreter.fast.scalar.arithmetic import as_unsigned
from workbench.interpreter.fast.scalar.numbers import is_bit, is_integer, limits_of
from workbench.interpreter.fast.scalar.source import Source, template
from workbench.interpreter.memory.place import held_dtype
from workbench.interpreter.numeric.other_library import is_other_library
from workbench.ir.model import Op
from workbench.ir.types import FloatType

_EXACT_IN_DOUBLE = 2**53
_OF_C = ("f32", "f64")

_TIE = "{0} if {0} == {1} and {sign}(1, {0}) == {sign}(1, {1}) else {meaning}"
_FORMS = {
    "addf": "{0} + {1}",
    "subf": "{0} - {1}",
    "mulf": "{0} * {1}",
    "divf": "{0} / {1}",
    "negf": "-{0}",
    **dict.fromkeys(("maximumf", "maxnumf"), "{0} if {0} > {1} else {1} if {0} < {1} else " + _TIE),
    **dict.fromkeys(("minimumf", "minnumf"), "{0} if {0} < {1} else {1} if {0} > {1} else " + _TIE),
}
_ORDERED = (
    "{0} < {1} < {0}",
    "{0} <= {1} <= {0}",
    "{0} > {1}",
    "{0} >= {1}",
    "{0} < {1}",
    "{0} <= {1}",
    "{0} < {1} or {0} > {1}",
    "{0} < {1} or {0} >= {1}",
)
"""By the number of the predicate of `arith.cmpf`. `==` would accept an undefined operand."""


def _zero(source: Source, dtype: Any) -> str:
    return source.bound(np.dtype(dtype).type(-0.0))


def _assign(source: Source, op: Op, value: str) -> bool:
    return source.attempt(op, f"{source.name(op.results[0])} = {value}")


def _arithmetic(form: str, source: Source, op: Op) -> bool:
    if not isinstance(type_ := op.results[0].type, FloatType) or type_.text == "tf32":
        return False
    names = {"sign": source.bound(math.copysign), "meaning": source.meaning(op)}
    return _assign(source, op, form.format(*map(source.name, op.operands), **names))


def _in_double(name: str, source: Source, op: Op) -> bool:
    if is_other_library():
        return False
    if op.results[0].type.text != "f32":
        return False
    wide, narrow = _zero(source, np.float64), _zero(source, np.float32)
    operands = ", ".join(f"{wide} + {source.name(value)}" for value in op.operands)
    return _assign(source, op, f"{narrow} + float({source.bound(FUNCTIONS[name])}({operands}))")


for _name, _form in _FORMS.items():
    template(f"arith.{_name}")(partial(_arithmetic, _form))
for _name in FUNCTIONS:
    template(f"math.{_name}")(partial(_in_double, _name))


@template("math.fma")
def fma(source: Source, op: Op) -> bool:
    """The product is exact in f64, and the sum may round twice unless it is nearly a tie."""
    if op.results[0].type.text != "f32":
        return False
    (a, b, c), zero = map(source.name, op.operands), _zero(source, np.float32)
    source.step(f"total = float({a}) * float({b}) + float({c})")
    source.step(f"assert {zero} + total * {1 - 2**-52} == {zero} + total * {1 + 2**-52}")
    return _assign(source, op, f"{zero} + total")


@template("arith.cmpf")
def compare(source: Source, op: Op) -> bool:
    if not is_bit(op.results[0].type):
        return False
    ordered, is_opposite = ordered_predicate(op.attributes["predicate"])
    test = _ORDERED[ordered].format(*map(source.name, op.operands))
    return _assign(source, op, f"{not is_opposite} if {test} else {is_opposite}")


@template("arith.extf", "arith.truncf")
def resize(source: Source, op: Op) -> bool:
    (given,), (result,) = op.operands, op.results
    if not isinstance(result.type, FloatType) or "roundingmode" in op.attributes:
        return False
    name, dtype = source.name(given), held_dtype(result.type)
    if result.type.text in _OF_C:
        return _assign(source, op, f"{_zero(source, dtype)} + float({name})")
    if given.type.text == "f32" and result.type.text in ("f16", "bf16"):
        return _assign(source, op, f"{source.bound(dtype.type)}(+{name})")
    return False


@template("arith.fptosi", "arith.fptoui")
def to_integer(source: Source, op: Op) -> bool:
    if not (is_integer(type_ := op.results[0].type) and op.operands[0].type.text in _OF_C):
        return False
    (least, most), (result, given) = limits_of(type_), map(source.name, op.results + op.operands)
    least = 0 if source.means(op, "arith.fptoui") else least
    return source.attempt(op, f"{result} = int({given})", f"assert {least} <= {result} <= {most}")


@template("arith.sitofp", "arith.uitofp")
def to_float(source: Source, op: Op) -> bool:
    (given,), (result,) = op.operands, op.results
    if not (is_integer(given.type) and result.type.text in _OF_C):
        return False
    number = source.number(given)
    number = as_unsigned(number, given.type) if source.means(op, "arith.uitofp") else number
    number = source.within(number, -_EXACT_IN_DOUBLE, _EXACT_IN_DOUBLE)
    return _assign(source, op, f"{_zero(source, held_dtype(result.type))} + +{number}")


@template("arith.bitcast", "llvm.bitcast")
def bitcast(source: Source, op: Op) -> bool:
    """Through a cell of memory that has both types."""
    (given,), (result,) = op.operands, op.results
    if {given.type.text, result.type.text} not in ({"f32", "i32"}, {"f64", "i64"}):
        return False
    cell = np.zeros(1, held_dtype(given.type))
    before, after = (
        source.bound(view.data if view.dtype.kind == "i" else view)
        for view in (cell, cell.view(held_dtype(result.type)))
    )
    source.step(f"{before}[0] = {source.name(given)}")
    return _assign(source, op, f"{after}[0]")
