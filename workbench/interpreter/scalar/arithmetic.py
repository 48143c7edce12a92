"""Templates for arithmetic on scalars."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from workbench.interpreter.dialects.arith import INTEGER_PREDICATES, overflow_readers
from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.integers import unsigned, width_of
from workbench.interpreter.scalar.numbers import Number, is_bit, is_integer, limits_of
from workbench.interpreter.scalar.source import Source, template
from workbench.ir.affine import AffineExpr, AffineMap
from workbench.ir.model import Op, Value
from workbench.ir.types import FloatType

Formula = Callable[..., Number]

_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ORDERED = {2: ">", 3: ">=", 4: "<", 5: "<="}
"""By the number of the predicate of `arith.cmpf`."""
_EXACT_IN_DOUBLE = 2**53
_SAME = {"index", "i64"}


def give(source: Source, op: Op, exact: Number) -> bool:
    """Makes a number the op's result: wrapped to its type, unless flags say that it cannot wrap."""
    result, promises = op.results[0], overflow_readers(source.site(op))
    name, (least, most) = source.name(result), limits_of(result.type)
    held = Number(name, exact.least, exact.most)
    fits = least <= exact.least and exact.most <= most
    if fits and not source.may_give_up:
        source.note_bounds(result, exact.least, exact.most)
    source.step(f"{name} = {exact}")
    if unsigned in promises:
        for operand in op.operands:
            source.within(source.number(operand), 0, limits_of(operand.type)[1])
        source.within(held, 0, most)
    elif promises:
        source.within(held, least, most)
    elif not fits:
        wrapped = f"({name} + {-least} & {most - least}) - {-least}"
        source.step(f"if {name}.bit_length() > {most.bit_length()}: {name} = {wrapped}")
    return source.attempt(op)


def _as_unsigned(number: Number, width: int) -> Number:
    return number if number.least >= 0 else number & Number.of((1 << width) - 1)


def _quotient(a: Number, b: Number) -> Number:
    return a // b if a.least >= 0 else (a // b).either(f"{a} >= 0", -(-a // b))


def _remainder(a: Number, b: Number) -> Number:
    return a % b if a.least >= 0 else (a % b).either(f"{a} >= 0", -(-a % b))


def _ceiling(a: Number, b: Number) -> Number:
    return -(-a // b)


def _larger(a: Number, b: Number) -> Number:
    return a.either(f"{a} > {b}", b)


def _smaller(a: Number, b: Number) -> Number:
    return a.either(f"{a} < {b}", b)


def _binary(formula: Formula, is_unsigned: bool, second: str, source: Source, op: Op) -> bool:
    type_ = op.results[0].type
    if is_bit(type_) and formula in _BITWISE:
        a, b = map(source.name, op.operands)
        return source.attempt(op, f"{source.name(op.results[0])} = {a} {_BITWISE[formula]} {b}")
    if not is_integer(type_) or "isExact" in op.attributes:
        return False
    (left, right), width = map(source.number, op.operands), width_of(type_)
    if second == "divisor":
        right = source.within(right, 1, limits_of(type_)[1])
    elif second == "count":
        right = source.within(right, 0, width - 1)
    if is_unsigned:
        left, right = _as_unsigned(left, width), _as_unsigned(right, width)
    return give(source, op, formula(left, right))


_BITWISE: dict[Formula, str] = {operator.and_: "&", operator.or_: "|", operator.xor: "^"}
_BY_SECOND_OPERAND: dict[str, dict[str, Formula]] = {
    "any": {
        "addi": operator.add,
        "subi": operator.sub,
        "muli": operator.mul,
        "andi": operator.and_,
        "ori": operator.or_,
        "xori": operator.xor,
        **dict.fromkeys(("maxsi", "maxui"), _larger),
        **dict.fromkeys(("minsi", "minui"), _smaller),
    },
    "divisor": {
        "floordivsi": operator.floordiv,
        **dict.fromkeys(("divsi", "divui"), _quotient),
        **dict.fromkeys(("remsi", "remui"), _remainder),
        **dict.fromkeys(("ceildivsi", "ceildivui"), _ceiling),
    },
    "count": {"shli": operator.lshift, **dict.fromkeys(("shrsi", "shrui"), operator.rshift)},
}
for _second, _formulas in _BY_SECOND_OPERAND.items():
    for _name, _formula in _formulas.items():
        template(f"arith.{_name}")(partial(_binary, _formula, _name.endswith("ui"), _second))


@template("arith.extsi", "arith.extui", "builtin.unrealized_conversion_cast")
def resize(source: Source, op: Op) -> bool:
    """Truncations and index casts share these meanings."""
    if [len(op.operands), len(op.results)] != [1, 1] or not is_integer(op.results[0].type):
        return False
    (given,), extends_zeros = op.operands, source.means(op, "arith.extui")
    if op.name.startswith("builtin.") and {given.type.text, op.results[0].type.text} != _SAME:
        return False
    if is_bit(given.type):
        bit = Number(f"+{source.name(given)}", 0, 1)
        return give(source, op, bit if extends_zeros else -bit)
    if not is_integer(given.type):
        return False
    number = source.number(given)
    number = _as_unsigned(number, width_of(given.type)) if extends_zeros else number
    # The sign makes an undefined operand raise, which a plain copy would not.
    return give(source, op, Number(f"+{number}", number.least, number.most))


@template("arith.cmpi", "index.cmp")
def compare_integers(source: Source, op: Op) -> bool:
    if not is_integer(type_ := op.operands[0].type):
        return False
    named = op.attributes.get("pred")
    predicate = named.word if named else INTEGER_PREDICATES[op.attributes["predicate"]]
    a, b = map(source.number, op.operands)
    if predicate[0] == "u":
        a, b = _as_unsigned(a, width_of(type_)), _as_unsigned(b, width_of(type_))
    # `==` would accept an undefined operand.
    tests = {"eq": f"{a} - {b} == 0", "ne": f"{a} - {b} != 0"}
    test = tests.get(predicate) or f"{a} {_COMPARISONS[predicate[1:]]} {b}"
    return source.attempt(op, f"{source.name(op.results[0])} = {test}")


@template("arith.select")
def select(source: Source, op: Op) -> bool:
    result, condition, first, second = map(source.name, op.results + op.operands)
    return is_bit(op.operands[0].type) and source.attempt(
        op, f"{result} = {first} if +{condition} else {second}"
    )


def affine_results(source: Source, map_: AffineMap, operands: list[Value]) -> list[Number] | None:
    """`None` if it divides by anything but a positive constant."""
    if not all(map(_divides_safely, map_.results)):
        return None
    return list(map(Number.of, map_.evaluate(list(map(source.number, operands)))))


def _divides_safely(expression: AffineExpr) -> bool:
    match expression.kind, expression.operands:
        case "mod" | "floordiv" | "ceildiv", [left, right]:
            return right.kind == "constant" and right.value > 0 and _divides_safely(left)
    return all(map(_divides_safely, expression.operands))


def extreme(choose: str, numbers: list[Number]) -> Number:
    """`choose` is `min` or `max`."""
    pick = min if choose == "min" else max
    text = f"{choose}({', '.join(map(str, numbers))})" if numbers[1:] else f"+{numbers[0]}"
    return Number(text, pick(n.least for n in numbers), pick(n.most for n in numbers))


@template("affine.apply", "affine.min")
def affine(source: Source, op: Op) -> bool:
    numbers = affine_results(source, op.attributes["map"], op.operands)
    choose = "max" if op.name == "affine.max" else "min"
    return numbers is not None and give(source, op, extreme(choose, numbers))


_FLOAT_FORMS: dict[object, str] = {
    operator.add: "{0} + {1}",
    operator.sub: "{0} - {1}",
    operator.mul: "{0} * {1}",
    operator.truediv: "{0} / {1}",
    operator.neg: "-{0}",
    **dict.fromkeys(
        (floats.maximum, floats.maximum_number), "{0} if {0} > {1} else {1} if {0} < {1} else {2}"
    ),
    **dict.fromkeys(
        (floats.minimum, floats.minimum_number), "{0} if {0} < {1} else {1} if {0} > {1} else {2}"
    ),
}
"""By the op's meaning. The last field is a call of it, for zeros of two signs and NaN."""


@template(*(f"arith.{name}f" for name in ("add", "sub", "mul", "div", "neg")))
@template(*(f"arith.{name}f" for name in ("maximum", "minimum", "maxnum", "minnum")))
def float_arithmetic(source: Source, op: Op) -> bool:
    form = _FLOAT_FORMS.get(source.machine.compiler.meanings[op])
    if not (form and isinstance(op.results[0].type, FloatType)):
        return False
    value = form.format(*map(source.name, op.operands), source.meaning(op))
    return source.attempt(op, f"{source.name(op.results[0])} = {value}")


@template("arith.cmpf")
def compare_floats(source: Source, op: Op) -> bool:
    symbol = _ORDERED.get(op.attributes["predicate"])
    if not (symbol and is_bit(op.results[0].type)):
        return False
    result, a, b = map(source.name, op.results + op.operands)
    return source.attempt(op, f"{result} = True if {a} {symbol} {b} else False")


@template("arith.fptosi")
def to_integer(source: Source, op: Op) -> bool:
    if not (is_integer(type_ := op.results[0].type) and op.operands[0].type.text in ("f32", "f64")):
        return False
    (least, most), (result, given) = limits_of(type_), map(source.name, op.results + op.operands)
    return source.attempt(op, f"{result} = int({given})", f"assert {least} <= {result} <= {most}")


@template("arith.sitofp")
def to_float(source: Source, op: Op) -> bool:
    (given,), (result,) = op.operands, op.results
    if not (is_integer(given.type) and result.type.text in ("f32", "f64")):
        return False
    number = source.within(source.number(given), -_EXACT_IN_DOUBLE, _EXACT_IN_DOUBLE)
    zero = source.bound(np.zeros((), source.site(op).dtype)[()])
    return source.attempt(op, f"{source.name(result)} = {zero} + +{number}")
