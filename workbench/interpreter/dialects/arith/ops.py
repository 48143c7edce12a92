"""Integer and float arithmetic. Casts are in `arith_casts`.

No meaning looks at its op's name, so that other dialects can share it through `alias`.
"""

import json
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import DEFINITIONS, Meaning, elementwise, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric import floats, integers
from workbench.interpreter.numeric.integers import (
    Binary,
    Reader,
    read_as,
    signed,
    unsigned,
    width_of,
    wrap_integer,
)
from workbench.interpreter.numeric.values import (
    Undefined,
    expand,
    intersect,
    mark_undefined,
    rank_of,
    select,
    split,
)
from workbench.ir.attributes import Elements
from workbench.ir.flags import promises_of
from workbench.ir.model import Op
from workbench.ir.syntax import body_of, integers_in
from workbench.ir.types import IntegerType, dtype_of, element_of

_SHIFTS_OUT = "shifts out bits that its flags say are not there"


def alias(dialect: str, of: str, **names: str) -> None:
    """Gives ops the meanings of another dialect's: `alias("llvm", "arith", fadd="addf")`."""
    for name, known in names.items():
        DEFINITIONS[f"{dialect}.{name}"] = DEFINITIONS[f"{of}.{known}"]


def poisoned(op: Site, data: Any, where: Any, why: str) -> Any:
    """`data`, with poison where a running thread has `where`."""
    if where is np.False_ or not np.any(where):
        return data
    where = intersect(where, op.active(rank_of(op.type)))
    return op.undefined(data, f"{why}, which gives poison", where) if where.any() else data


def overflow_readers(op: Site | Op) -> list[Reader]:
    """How to read the numbers that the op's `nsw` and `nuw` flags promise will not wrap."""
    flags = promises_of(op if isinstance(op, Op) else op.ir)
    return [read for flag, read in (("nsw", signed), ("nuw", unsigned)) if flag in flags]


def wide_constant(attribute: Any, type_: Any) -> Any:
    """A dense constant of integers past 64 bits, which comes as text."""
    numbers = np.array(integers_in(body_of(attribute.text.rpartition(" : ")[0])), object)
    return np.broadcast_to(numbers.reshape(() if numbers.size == 1 else type_.shape), type_.shape)


def _sparse_constant(attribute: Any, type_: Any) -> Any:
    """`sparse<[[0, 1], [2, 0]], [5, 7]>` lists the elements that are not zero."""
    array = np.zeros(type_.shape, dtype_of(type_))
    if lists := json.loads(f"[{body_of(attribute.text.rpartition(' : ')[0])}]"):
        indices = np.reshape(lists[0], (-1, array.ndim) if np.ndim(lists[0]) else (1, 1))
        array[tuple(np.broadcast_to(indices, (len(indices), array.ndim)).T)] = lists[1]
    return array


@prepare("arith.constant")
def constant(op: Site) -> Meaning:
    value = op.attributes["value"]
    if isinstance(value, Elements):
        value = value.array()
    elif isinstance(op.type, IntegerType):
        value = wrap_integer(int(value), op.type)
    elif isinstance(element_of(op.type), IntegerType) and width_of(op.type) > 64:
        value = wide_constant(value, op.type)
    elif isinstance(value, float):
        value = op.dtype.type(value)
    elif str(value).startswith("sparse<") and "0x" not in str(value):
        value = _sparse_constant(value, op.type)
    else:
        op.unsupported(f"constants of type {op.type} are not modelled")
    return lambda: value


def _wrapping(function: Binary, op: Site) -> Meaning:
    plain, width = read_as(signed, function, op.type), width_of(op.type)
    if not (readers := overflow_readers(op)):
        return plain
    only_signed = readers == [signed]

    def checked(a: Any, b: Any) -> Any:
        result, wrong = plain(a, b), np.False_
        is_exact = width > 1 and not result.ndim and function(int(a), int(b)) == int(result)
        if is_exact and (only_signed or min(a, b, result) >= 0):
            return result
        for read in readers:
            wrong |= integers.overflows(read, function, a, b, result, width)
        return poisoned(op, result, wrong, "overflows")

    return checked


def _dividing(read: Reader, function: Binary, op: Site, can_overflow: bool = False) -> Meaning:
    divide, width, rank = read_as(read, function, op.type), width_of(op.type), rank_of(op.type)
    least, is_exact = -(2 ** (width - 1)), "isExact" in op.attributes

    def run(a: Any, b: Any) -> Any:
        if b.ndim or b <= 0 or width == 1:
            if (threads := op.machine.threads) and not threads.launch.division_faults:
                return poisoned(op, divide(a, b | (b == 0)), b == 0, "divides by zero")
            op.fault_if(b == 0, "undefined", "divides by zero", rank)
            if can_overflow and np.any(by_minus_one := read(b, width) == -1):
                wrong = by_minus_one & (read(a, width) == least)
                op.fault_if(wrong, "undefined", f"divides {least} by -1, which overflows", rank)
        if is_exact:
            rest = read(a, width) % read(b, width)
            return poisoned(op, divide(a, b), rest != 0, "is marked exact and leaves a remainder")
        return divide(a, b)

    return run


def _shifting(read: Reader, function: Binary, op: Site) -> Meaning:
    shift, width = read_as(read, function, op.type), width_of(op.type)
    readers = overflow_readers(op)

    has_flags = bool(readers) or "isExact" in op.attributes

    def run(value: Any, count: Any) -> Any:
        if not (has_flags or count.ndim) and 0 <= count < width:
            return shift(value, count)
        result, amount = shift(value, count), unsigned(count, width)
        far = lost = amount >= width
        why = f"shifts by {width} or more" if np.any(far) else _SHIFTS_OUT
        for reader in readers:
            lost = lost | (read_as(reader, operator.rshift, op.type)(result, count) != value)
        if "isExact" in op.attributes:
            lost = far | (read_as(read, operator.lshift, op.type)(result, count) != value)
        return poisoned(op, result, lost, why)

    return run


def _plain(read: Reader, function: Binary, op: Site) -> Meaning:
    return read_as(read, function, op.type)


_INTEGER_OPS: dict[str, Callable[[Site], Meaning]] = {
    "addi": partial(_wrapping, operator.add),
    "subi": partial(_wrapping, operator.sub),
    "muli": partial(_wrapping, operator.mul),
    "divsi": partial(_dividing, signed, integers.truncated_quotient, can_overflow=True),
    "ceildivsi": partial(_dividing, signed, integers.ceiling_quotient, can_overflow=True),
    "floordivsi": partial(_dividing, signed, operator.floordiv, can_overflow=True),
    "remsi": partial(_dividing, signed, integers.remainder),
    "divui": partial(_dividing, unsigned, operator.floordiv),
    "ceildivui": partial(_dividing, unsigned, integers.ceiling_quotient),
    "remui": partial(_dividing, unsigned, operator.mod),
    "shli": partial(_shifting, signed, operator.lshift),
    "shrsi": partial(_shifting, signed, operator.rshift),
    "shrui": partial(_shifting, unsigned, operator.rshift),
    "maxsi": partial(_plain, signed, np.maximum),
    "minsi": partial(_plain, signed, np.minimum),
    "maxui": partial(_plain, unsigned, np.maximum),
    "minui": partial(_plain, unsigned, np.minimum),
    "xori": lambda op: operator.xor,
}
for _name, _prepare in _INTEGER_OPS.items():
    elementwise(f"arith.{_name}")(_prepare)

# Not `elementwise`: an operand that is all zeros or all ones decides these by itself.
prepare("arith.andi")(lambda op: operator.and_)


@prepare("arith.ori")
def or_(op: Site) -> Meaning:
    if "disjoint" not in promises_of(op.ir):
        return operator.or_
    return lambda a, b: poisoned(op, a | b, a & b != 0, "is marked disjoint, and a bit is in both")


def _float(function: Meaning, op: Site) -> Meaning:
    if element_of(op.type).text == "tf32":
        return lambda *operands: floats.to_tf32(function(*operands))
    if op.dtype != np.float16 or function not in _ROUNDING.values():
        return function

    def in_f32(a: Any, b: Any) -> Any:
        """The same bits as NumPy's own f16 loops give, in less time."""
        if type(a) is type(b) is np.float16:
            return function(a, b)
        return function(a.astype(np.float32), b.astype(np.float32)).astype(np.float16)

    return in_f32


_ROUNDING: dict[str, Meaning] = {
    "addf": operator.add,
    "subf": operator.sub,
    "mulf": operator.mul,
    "divf": operator.truediv,
    "remf": np.fmod,
}
_EXACT: dict[str, Meaning] = {
    "negf": operator.neg,
    "maximumf": floats.maximum,
    "minimumf": floats.minimum,
    "maxnumf": floats.maximum_number,
    "minnumf": floats.minimum_number,
}
for _name, _function in (_ROUNDING | _EXACT).items():
    elementwise(f"arith.{_name}", exact=_name in _EXACT)(partial(_float, _function))


@elementwise("arith.addui_extended")
def add_with_carry(op: Site) -> Meaning:
    add, width = read_as(signed, operator.add, op.type), width_of(op.type)
    return lambda a, b: (total := add(a, b), unsigned(total, width) < unsigned(a, width))


def _multiply_extended(read: Reader, op: Site) -> Meaning:
    width = width_of(op.type)
    low = read_as(signed, operator.mul, op.type)

    def run(a: Any, b: Any) -> tuple[Any, Any]:
        high = integers.high_product(read(a, width), read(b, width), width)
        return low(a, b), wrap_integer(high, op.type)

    return run


elementwise("arith.mulsi_extended")(partial(_multiply_extended, signed))
elementwise("arith.mului_extended")(partial(_multiply_extended, unsigned))

# In the order of the enums, which the IR holds as numbers.
INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_PREDICATES: tuple[Binary, ...] = (
    lambda a, b: (a < b) & (a > b),
    operator.eq,
    operator.gt,
    operator.ge,
    operator.lt,
    operator.le,
    lambda a, b: (a < b) | (a > b),
    lambda a, b: (a == a) & (b == b),
)


def comparison(predicate: str, width: int) -> Meaning:
    compare: Meaning = getattr(operator, predicate[-2:])
    read = unsigned if predicate[0] == "u" else signed
    if read is signed and 1 < width <= 64:
        return compare
    return lambda a, b: np.asarray(compare(read(a, width), read(b, width)), bool)[()]


@elementwise("arith.cmpi")
def cmpi(op: Site) -> Meaning:
    return comparison(INTEGER_PREDICATES[op.attributes["predicate"]], width_of(op.operand_types[0]))


def ordered_predicate(number: int) -> tuple[int, bool]:
    """And whether the given one is its opposite: ueq is not one, ugt is not ole, and so on."""
    if number < len(_FLOAT_PREDICATES):
        return number, False
    return {14: 7, 15: 0}.get(number, 14 - number), True


@elementwise("arith.cmpf")
def cmpf(op: Site) -> Meaning:
    number, is_opposite = ordered_predicate(op.attributes["predicate"])
    compare = _FLOAT_PREDICATES[number]
    return (lambda a, b: ~compare(a, b)) if is_opposite else compare


@prepare("arith.select", carries=True)
def select_(op: Site) -> Meaning:
    axes = rank_of(op.type) - rank_of(op.operand_types[0])
    is_numeric = not op.type.text.startswith(("memref", "!", "("))

    def run(condition: Any, first: Any, second: Any) -> Any:
        if type(condition) is np.bool_:
            return first if condition else second
        if not (isinstance(condition, Undefined) and is_numeric):
            return select(op.defined(condition), first, second, axes)
        data, where = split(select(condition.data, first, second, axes))
        unknown = expand(condition.where, axes)
        return mark_undefined(data, unknown if where is None else where | unknown, condition.cause)

    return run
