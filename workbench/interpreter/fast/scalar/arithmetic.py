"""Templates for arithmetic on scalar integers."""

import operator
from collections.abc import Callable
from functools import partial

from workbench.interpreter.dialects.arith.ops import INTEGER_PREDICATES, overflow_readers
from workbench.interpreter.fast.scalar.numbers import BoundedInteger, is_bit, is_integer, limits_of
from workbench.interpreter.fast.scalar.source import Source, template
from workbench.interpreter.numeric.integers import unsigned, width_of
from workbench.ir.affine import AffineExpr, AffineMap
from workbench.ir.model import Op, Value
from workbench.ir.types import Type

Formula = Callable[..., BoundedInteger]

_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SAME = {"index", "i64"}


def give(source: Source, op: Op, exact: BoundedInteger) -> bool:
    """Makes a number the op's result: wrapped to its type, unless flags say that it cannot wrap."""
    result, promises = op.results[0], overflow_readers(source.site(op))
    name, (least, most) = source.name(result), limits_of(result.type)
    held = BoundedInteger(name, exact.least, exact.most)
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


def as_unsigned(number: BoundedInteger, type_: Type) -> BoundedInteger:
    return number if number.least >= 0 else number & BoundedInteger.of((1 << width_of(type_)) - 1)


def _quotient(a: BoundedInteger, b: BoundedInteger) -> BoundedInteger:
    return a // b if a.least >= 0 else (a // b).either(f"{a} >= 0", -(-a // b))


def _remainder(a: BoundedInteger, b: BoundedInteger) -> BoundedInteger:
    return a % b if a.least >= 0 else (a % b).either(f"{a} >= 0", -(-a % b))


def _ceiling(a: BoundedInteger, b: BoundedInteger) -> BoundedInteger:
    return -(-a // b)


def _larger(a: BoundedInteger, b: BoundedInteger) -> BoundedInteger:
    return a.either(f"{a} > {b}", b)


def _smaller(a: BoundedInteger, b: BoundedInteger) -> BoundedInteger:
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
        left, right = as_unsigned(left, type_), as_unsigned(right, type_)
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
    if [len(op.operands), len(op.results)] != [1, 1]:
        return False
    (given,), (result,), extends_zeros = op.operands, op.results, source.means(op, "arith.extui")
    if op.name.startswith("builtin.") and {given.type.text, result.type.text} != _SAME:
        return False
    if is_bit(result.type) and is_integer(given.type) and not overflow_readers(source.site(op)):
        return source.attempt(op, f"{source.name(result)} = {source.name(given)} & 1 == 1")
    if not is_integer(result.type):
        return False
    if is_bit(given.type):
        bit = BoundedInteger(f"+{source.name(given)}", 0, 1)
        return give(source, op, bit if extends_zeros else -bit)
    if not is_integer(given.type):
        return False
    number = source.number(given)
    number = as_unsigned(number, given.type) if extends_zeros else number
    # The sign makes an undefined operand raise, which a plain copy would not.
    return give(source, op, BoundedInteger(f"+{number}", number.least, number.most))


@template("arith.cmpi", "index.cmp")
def compare_integers(source: Source, op: Op) -> bool:
    type_, named = op.operands[0].type, op.attributes.get("pred")
    predicate = named.word if named else INTEGER_PREDICATES[op.attributes["predicate"]]
    if not (is_integer(type_) or (is_bit(type_) and predicate in ("eq", "ne"))):
        return False
    a, b = map(source.number, op.operands)
    if predicate[0] == "u":
        a, b = as_unsigned(a, type_), as_unsigned(b, type_)
    # `==` would accept an undefined operand.
    tests = {"eq": f"{a} - {b} == 0", "ne": f"{a} - {b} != 0"}
    test = tests.get(predicate) or f"{a} {_COMPARISONS[predicate[1:]]} {b}"
    return source.attempt(op, f"{source.name(op.results[0])} = {test}")


@template("math.absi")
def magnitude(source: Source, op: Op) -> bool:
    if not is_integer(op.results[0].type):
        return False
    number = source.number(op.operands[0])
    return give(source, op, _larger(number, -number))


@template("arith.select")
def select(source: Source, op: Op) -> bool:
    result, condition, first, second = map(source.name, op.results + op.operands)
    return is_bit(op.operands[0].type) and source.attempt(
        op, f"{result} = {first} if +{condition} else {second}"
    )


def affine_results(
    source: Source, map_: AffineMap, operands: list[Value]
) -> list[BoundedInteger] | None:
    """`None` if it divides by anything but a positive constant."""
    if not all(map(_divides_safely, map_.results)):
        return None
    return list(map(BoundedInteger.of, map_.evaluate(list(map(source.number, operands)))))


def _divides_safely(expression: AffineExpr) -> bool:
    match expression.kind, expression.operands:
        case "mod" | "floordiv" | "ceildiv", [left, right]:
            return right.kind == "constant" and right.value > 0 and _divides_safely(left)
    return all(map(_divides_safely, expression.operands))


def extreme(choose: str, numbers: list[BoundedInteger]) -> BoundedInteger:
    """`choose` is `min` or `max`."""
    pick = min if choose == "min" else max
    text = f"{choose}({', '.join(map(str, numbers))})" if numbers[1:] else f"+{numbers[0]}"
    return BoundedInteger(text, pick(n.least for n in numbers), pick(n.most for n in numbers))


@template("affine.apply", "affine.min")
def affine(source: Source, op: Op) -> bool:
    numbers = affine_results(source, op.attributes["map"], op.operands)
    choose = "max" if op.name == "affine.max" else "min"
    return numbers is not None and give(source, op, extreme(choose, numbers))


def _inner_basis(op: Op, count: int) -> list[int] | None:
    """`None` unless all but the outermost of `count` digits have a positive constant size."""
    basis = op.attributes["static_basis"]
    return list(basis[len(basis) - count + 1 :]) if min(basis, default=0) > 0 else None


@template("affine.delinearize_index")
def delinearize(source: Source, op: Op) -> bool:
    if not (basis := _inner_basis(op, len(op.results))):
        return False
    first, *digits = map(source.name, op.results)
    source.step(f"{first} = {source.name(op.operands[0])}")
    for digit, size in zip(digits[::-1], basis[::-1], strict=True):
        source.step(f"{first}, {digit} = divmod({first}, {size:d})")
    return source.attempt(op)


@template("affine.linearize_index")
def linearize(source: Source, op: Op) -> bool:
    if not (basis := _inner_basis(op, len(op.operands))):
        return False
    linear, *digits = map(source.number, op.operands)
    for digit, size in zip(digits, basis, strict=True):
        linear = linear * size + digit
    return give(source, op, linear)
