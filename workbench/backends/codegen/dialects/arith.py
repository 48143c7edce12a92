"""`arith`, `math`, `index` and `ub`: ops on scalars, which act on each element of a tile."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ml_dtypes

from workbench.backends.codegen import numbers
from workbench.backends.codegen.cells import leaves, refilled
from workbench.backends.codegen.emit import (
    Scalar,
    binary,
    cast,
    compare,
    constant,
    integer,
    resize,
    select,
    size_of,
)
from workbench.backends.codegen.flow import Point, Variable, repeat
from workbench.backends.codegen.frame import Frame, blaming, lowers
from workbench.backends.codegen.numbers import (
    bits_of,
    c_math,
    combine,
    compare_floats,
    convert,
    float_op,
    intrinsic,
    on_floats,
)
from workbench.backends.codegen.target import machine
from workbench.backends.codegen.tiles import (
    HEAVY,
    Tile,
    Unlowerable,
    as_tile,
    constant_tile,
    derived,
    held_as,
    splat,
)
from workbench.ir.attributes import Elements
from workbench.ir.model import Op
from workbench.ir.types import FLOAT_DTYPES, TensorType, Type, VectorType

INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_PREDICATES = "_false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno _true".split()  # noqa: SIM905

OfOp = Callable[..., Scalar]


def each(
    function: Callable[..., Scalar], type_: str, *operands: Any, cost: int = 1
) -> Scalar | Tile:
    """`function` of the operands, element by element where any is a tile."""
    shape = next((operand.shape for operand in operands if isinstance(operand, Tile)), None)
    if shape is None:
        return function(*operands)
    tiles = [as_tile(operand, shape) for operand in operands]

    def compute(point: Point) -> Scalar:
        return function(*(tile.at(point) for tile in tiles))

    return derived(shape, type_, compute, *tiles, cost=cost)


def elementwise(*names: str, cost: int = 1) -> Callable[[OfOp], OfOp]:
    """Registers `function(op, *scalars)`."""

    def register(function: OfOp) -> OfOp:
        @lowers(*names)
        def handler(frame: Frame, op: Op, *operands: Any) -> Scalar | Tile:
            return each(blaming(op)(partial(function, op)), result_type(op), *operands, cost=cost)

        return function

    return register


def plain(names: str, function: OfOp, *first: str, cost: int = 1) -> None:
    """Registers `function(*first, *scalars)`."""
    elementwise(*names.split(), cost=cost)(lambda _, *operands: function(*first, *operands))


def result_type(op: Op) -> str:
    return held_as(op.results[0].type)


def filled(type_: Type, value: Any) -> Scalar | Tile:
    element = constant(value, held_as(type_))
    if not isinstance(type_, VectorType | TensorType):
        return element
    return splat(element, [size or 0 for size in type_.shape or ()])


@lowers("arith.constant", "index.constant", "index.bool.constant")
def constant_(frame: Frame, op: Op) -> Scalar | Tile:
    value = op.attributes["value"]
    if isinstance(value, Elements):
        return constant_tile(value.array(), result_type(op))
    if not isinstance(value, int | float):
        raise Unlowerable("its value is of a kind that is not supported")
    return constant(value, result_type(op))


@lowers("ub.poison")
def poison(frame: Frame, op: Op) -> Scalar | Tile:
    return filled(op.results[0].type, 0)


for _arith, _index, _llvm in (
    ("addi", "add", "add"), ("subi", "sub", "sub"), ("muli", "mul", "mul"), ("andi", "and", "and"),
    ("ori", "or", "or"), ("xori", "xor", "xor"), ("shli", "shl", "shl"), ("shrsi", "shrs", "ashr"),
    ("shrui", "shru", "lshr"),
):  # fmt: skip
    plain(f"arith.{_arith} index.{_index} llvm.{_llvm}", binary, _llvm)
for _name in "add", "sub", "mul", "div":
    plain(f"arith.{_name}f llvm.f{_name}", float_op, f"f{_name}")
for _name in "min", "max":
    for _sign in "su":
        plain(
            f"arith.{_name}{_sign}i index.{_name}{_sign} llvm.intr.{_sign}{_name}",
            combine,
            f"{_name}{_sign}i",
        )
    for _kind in "imum", "num":
        plain(f"arith.{_name}{_kind}f llvm.intr.{_name}{_kind}", combine, f"{_name}{_kind}f")
for _name in numbers.C_MATH.keys() - {"ceil", "floor", "trunc", "sqrt", "fma", "copysign", "fabs"}:
    plain(f"math.{_name} llvm.intr.{_name}", c_math, _name, cost=HEAVY)
for _name in "ceil", "floor", "trunc", "sqrt", "fma", "copysign", "ctpop":
    plain(f"math.{_name} llvm.intr.{_name}", intrinsic, _name)
plain("vector.fma llvm.intr.fmuladd", intrinsic, "fma")
plain("index.sizeof", lambda: integer(64))
plain("math.powf", c_math, "pow", cost=HEAVY)
plain("math.roundeven llvm.intr.roundeven llvm.intr.nearbyint", c_math, "rint")
plain("arith.remf llvm.frem", c_math, "fmod", cost=HEAVY)
plain("math.absi llvm.intr.abs", lambda x: select(compare("slt", x, 0), 0 - x, x))
plain("math.isnan", lambda x: compare_floats("uno", x, x))
plain("math.clampf", lambda x, low, high: combine("maximumf", combine("minimumf", x, high), low))
plain(
    "math.rsqrt",
    partial(on_floats, lambda x: float_op("fdiv", constant(1, x.type), intrinsic("sqrt", x))),
)


@elementwise("math.fpowi", "llvm.intr.powi", cost=HEAVY)
def float_to_integer_power(op: Op, base: Scalar, exponent: Scalar) -> Scalar:
    """The sign is set apart, since a large exponent is even once it is a float."""
    wide = convert(base, "f64")
    size = c_math("pow", intrinsic("fabs", wide), convert(exponent, "f64"))
    is_odd = resize(exponent, "i1")
    return convert(select(is_odd, intrinsic("copysign", size, wide), size), base.type)


@elementwise("math.isinf", "math.isfinite")
def is_infinite(op: Op, value: Scalar) -> Scalar:
    size = intrinsic("fabs", numbers.widen(value))
    return compare_floats(
        "oeq" if op.name == "math.isinf" else "olt", size, constant("inf", size.type)
    )


@elementwise("math.isnormal")
def is_normal(op: Op, value: Scalar) -> Scalar:
    size = intrinsic("fabs", numbers.widen(value))
    least = float(ml_dtypes.finfo(FLOAT_DTYPES[value.type]).smallest_normal)
    is_finite = compare_floats("olt", size, constant("inf", size.type))
    return is_finite & compare_floats("oge", size, constant(least, size.type))


@elementwise("arith.scaling_extf", "arith.scaling_truncf")
def scaling(op: Op, value: Scalar, scale: Scalar) -> Scalar:
    """The scale counts as an f8E8M0FNU: a power of two."""
    if size_of(scale.type) > 1:
        scale = cast("bitcast", bits_of(convert(scale, "f32")) & 0x7F800000, "f32")
    name, working = ("fmul", result_type(op)) if "ext" in op.name else ("fdiv", value.type)
    scaled = float_op(name, convert(value, working), convert(scale, working))
    return convert(scaled, result_type(op))


@elementwise("math.absf", "llvm.intr.fabs", "arith.negf", "llvm.fneg")
def sign_bit(op: Op, value: Scalar) -> Scalar:
    sign, bits = 1 << (8 * size_of(value.type) - 1), bits_of(value)
    if value.type.startswith(("f4E", "f6E", "f8E8")) or "UZ" in value.type:
        raise Unlowerable(f"{value.type} is not supported here")
    return cast(
        "bitcast", bits & (sign - 1) if "abs" in op.name else binary("xor", bits, sign), value.type
    )


@elementwise("math.ctlz", "math.cttz", "llvm.intr.ctlz", "llvm.intr.cttz")
def count_zeros(op: Op, value: Scalar) -> Scalar:
    if op.name.endswith("tz"):
        return intrinsic("ctpop", ~value & (value - 1))
    for power in range((int(value.type[1:]) - 1).bit_length()):
        value |= binary("lshr", value, 2**power)
    return intrinsic("ctpop", ~value)


@elementwise("math.ipowi", cost=HEAVY)
def integer_power(op: Op, base: Scalar, exponent: Scalar) -> Scalar:
    total, square, rest = map(Variable.holding, (integer(1, base.type), base, exponent))
    with repeat() as go_on_if:
        go_on_if(compare("ne", rest.get(), 0))
        total.set(total.get() * select(resize(rest.get(), "i1"), square.get(), 1))
        square.set(square.get() * square.get())
        rest.set(binary("lshr", rest.get(), 1))
    vanishes = compare("slt", exponent, 0) & compare("ne", base, 1) & compare("ne", base, -1)
    return select(vanishes, 0, total.get())


def _division(names: str, function: Callable[[Scalar, Scalar], Scalar]) -> None:
    @elementwise(*names.split(), cost=4)
    def divide(op: Op, left: Scalar, right: Scalar) -> Scalar:
        machine().fail_if(
            compare("eq", right, 0), "undefined", f"{op.name} divides by zero.", op.line
        )
        return function(left, right)


_division("arith.divsi index.divs llvm.sdiv", partial(binary, "sdiv"))
_division("arith.divui index.divu llvm.udiv", partial(binary, "udiv"))
_division(
    "arith.remsi index.rems llvm.srem",
    lambda a, b: binary("srem", a, select(compare("eq", b, -1), 1, b)),
)
_division("arith.remui index.remu llvm.urem", partial(binary, "urem"))
_division("arith.floordivsi index.floordivs", numbers.floor_divide)
_division("arith.ceildivsi index.ceildivs", numbers.ceiling_divide)
_division(
    "arith.ceildivui index.ceildivu", lambda a, b: select(compare("eq", a, 0), a, (a - 1) // b + 1)
)


@elementwise("arith.cmpi")
def compare_integers(op: Op, left: Scalar, right: Scalar) -> Scalar:
    return compare(INTEGER_PREDICATES[op.attributes["predicate"]], left, right)


@elementwise("index.cmp")
def compare_indices(op: Op, left: Scalar, right: Scalar) -> Scalar:
    return compare(op.attributes["pred"].word, left, right)


@elementwise("arith.cmpf", "llvm.fcmp")
def compare_floats_(op: Op, left: Scalar, right: Scalar) -> Scalar:
    return compare_floats(_FLOAT_PREDICATES[op.attributes["predicate"]], left, right)


@lowers("arith.select", "llvm.select")
def select_(frame: Frame, op: Op, condition: Any, left: Any, right: Any) -> Any:
    if isinstance(left, Tile):
        return each(select, left.type, condition, left, right)
    pairs = zip(leaves(left), leaves(right), strict=True)
    return refilled(left, (each(select, a.type, condition, a, b) for a, b in pairs))


@elementwise(
    *(
        f"arith.{name}"
        for name in ("extsi", "trunci", "index_cast", "sitofp", "fptosi", "extf", "truncf")
    ),
    *(f"llvm.{name}" for name in ("sext", "trunc", "sitofp", "fptosi", "fpext", "fptrunc")),
    "index.casts",
)
def signed_cast(op: Op, value: Scalar) -> Scalar:
    if op.attributes.get("roundingmode"):
        raise Unlowerable("only rounding to nearest even is supported")
    return convert(value, result_type(op))


@elementwise(
    *(f"arith.{name}" for name in ("extui", "index_castui", "uitofp", "fptoui")),
    *(f"llvm.{name}" for name in ("zext", "uitofp", "fptoui")),
    "index.castu",
)
def unsigned_cast(op: Op, value: Scalar) -> Scalar:
    return convert(value, result_type(op), signed=False)


@elementwise("arith.bitcast", "tensor.bitcast")
def bitcast(op: Op, value: Scalar) -> Scalar:
    return cast("bitcast", value, result_type(op))


@lowers("arith.addui_extended")
def add_with_carry(frame: Frame, op: Op, left: Any, right: Any) -> list[Scalar | Tile]:
    carry = each(lambda a, b: compare("ult", a + b, a), "i1", left, right)
    return [each(partial(binary, "add"), left.type, left, right), carry]


@lowers("arith.mulsi_extended", "arith.mului_extended")
def full_product(frame: Frame, op: Op, left: Any, right: Any) -> list[Scalar | Tile]:
    width, signed = int(left.type[1:]), op.name == "arith.mulsi_extended"

    def high(a: Scalar, b: Scalar) -> Scalar:
        product = resize(a, f"i{2 * width}", signed) * resize(b, f"i{2 * width}", signed)
        return resize(binary("lshr", product, width), a.type)

    return [
        each(partial(binary, "mul"), left.type, left, right),
        each(high, left.type, left, right),
    ]


@lowers("math.sincos")
def sine_and_cosine(frame: Frame, op: Op, angle: Any) -> list[Scalar | Tile]:
    return [each(partial(c_math, name), angle.type, angle, cost=HEAVY) for name in ("sin", "cos")]
