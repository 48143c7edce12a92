"""Gives conversions from floats to integers XLA's result where `arith` leaves it undefined."""

from typing import Any

from workbench.ir.bindings import ir
from workbench.passes.building import after, constant, emit, i64

CONVERSIONS = ("arith.fptosi", "arith.fptoui")
_AT_LEAST, _AT_MOST, _UNORDERED = 3, 5, 14
"""Predicates of `arith.cmpf`."""


def saturate(conversion: Any) -> None:
    """A float beyond the integer's range gives the nearest end of that range, and NaN gives 0."""
    (number,), result = conversion.operands, conversion.result
    if not isinstance(integer := result.type, ir.IntegerType):
        return  # of vectors or tensors, which the lowering does not make
    least = -(2 ** (integer.width - 1)) if conversion.name == "arith.fptosi" else 0
    end = least + 2**integer.width
    users = [(use.owner, use.operand_number) for use in result.uses]
    with after(conversion):
        if number.type.width < 32:  # it may not hold the ends of the range
            number = emit("arith.extf", [number], ir.F32Type.get())
        for predicate, bound, instead in (
            (_AT_LEAST, constant(float(end), number.type), end - 1),
            (_AT_MOST, constant(float(least), number.type), least),
            (_UNORDERED, number, 0),
        ):
            holds = emit(
                "arith.cmpf",
                [number, bound],
                ir.IntegerType.get_signless(1),
                predicate=i64(predicate),
            )
            value = ir.Attribute.parse(f"{instead} : {integer}")
            result = emit(
                "arith.select",
                [holds, emit("arith.constant", [], integer, value=value), result],
                integer,
            )
    for user, position in users:
        user.operands[position] = result
