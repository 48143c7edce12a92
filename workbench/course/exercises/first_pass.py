"""Exercises of the lesson on writing a pass. Each answer is a function of (op, rewriter)."""

import inspect
from dataclasses import replace
from typing import Any

from workbench.course.exercises.base import Exercise, Wrong
from workbench.course.exercises.judges import Judge, lowers
from workbench.lowering.user.pattern_driver import Pattern
from workbench.lowering.user.python_passes import Patterns, pattern

_SUMS = """
func.func @sums(%x: vector<8xf32>, %y: vector<8xf32>) -> (vector<8xf32>, vector<8xf32>) {
  %minus_y = arith.negf %y : vector<8xf32>
  %right = arith.addf %x, %minus_y : vector<8xf32>
  %left = arith.addf %minus_y, %x : vector<8xf32>
  return %right, %left : vector<8xf32>, vector<8xf32>
}"""
_SCALAR_SUMS = """
func.func @scalars(%a: f64, %b: f64, %c: f64) -> (f64, f64) {
  %product = arith.mulf %a, %b : f64
  %minus_c = arith.negf %c : f64
  %first = arith.addf %minus_c, %product : f64
  %minus_first = arith.negf %first : f64
  %second = arith.addf %b, %minus_first : f64
  return %first, %second : f64, f64
}"""
_OTHER_SUMS = """
func.func @others(%x: vector<4xf32>, %y: vector<4xf32>) -> (vector<4xf32>, vector<4xf32>, vector<4xf32>) {
  %plain = arith.addf %x, %y : vector<4xf32>
  %size = math.absf %y : vector<4xf32>
  %sized = arith.addf %x, %size : vector<4xf32>
  %minus_x = arith.negf %x : vector<4xf32>
  %minus_y = arith.negf %y : vector<4xf32>
  %both = arith.addf %minus_x, %minus_y : vector<4xf32>
  return %plain, %sized, %both : vector<4xf32>, vector<4xf32>, vector<4xf32>
}"""
_DIVISIONS = ("arith.rem", "arith.div", "arith.ceildiv", "arith.floordiv")


def _remainders(vector: str, *divisors: int) -> str:
    types = ", ".join([vector] * len(divisors))
    lines = [
        f"func.func @remainders(%x: {vector}) -> ({types}) {{",
        *(f"  %c{n} = arith.constant dense<{n}> : {vector}" for n in divisors),
        *(f"  %by_{n} = arith.remui %x, %c{n} : {vector}" for n in divisors),
        f"  return {', '.join(f'%by_{n}' for n in divisors)} : {types}",
    ]
    return "\n".join([*lines, "}"])


def _rewrites(root: str, shown: Judge, *others: tuple[str, dict[str, Any]]) -> Judge:
    """The answer is a pattern for `root`. It must satisfy the judge of the lesson's program, and
    then lower each other program to its goal, so that it cannot be fitted to the one."""

    def judge(answer: Any) -> str:
        rule = pattern(root)(answer) if inspect.isfunction(answer) else answer
        if not isinstance(rule, Pattern | Patterns):
            raise Wrong("give a function of (op, rewriter).")
        rule = replace(rule, name="your pattern")
        shown(rule)
        for source, goal in others:
            try:
                lowers(source, **goal)(rule)
            except Wrong as wrong:
                said = f"it works on the lesson's program, but not on the one below, where {wrong}"
                raise Wrong(f"{said}\n{source.strip()}", *wrong.evidence) from None
        return "it rewrites what it should, and a search found no input on which an answer changes."

    return judge


def subtract_instead(op: Any, rewriter: Any) -> None:
    from mlir.dialects import arith

    for kept, negated in [(op.lhs, op.rhs), (op.rhs, op.lhs)]:
        if isinstance(negated.owner, arith.NegFOp):
            rewriter.replace_op(op, arith.subf(kept, negated.owner.operand))
            return


def _subtract_in_the_same_order(op: Any, rewriter: Any) -> None:
    from mlir.dialects import arith

    operands = [v.owner.operand if isinstance(v.owner, arith.NegFOp) else v for v in op.operands]
    rewriter.replace_op(op, arith.subf(*operands))


def keep_low_bits(op: Any, rewriter: Any) -> str | None:
    from mlir import ir
    from mlir.dialects import arith

    divisor, vector = op.rhs.owner.value.get_splat_value().value, op.rhs.type
    if divisor.bit_count() != 1:
        return "the divisor is not a power of two"
    low_bits = ir.Attribute.parse(f"dense<{divisor - 1}> : {vector}")
    rewriter.replace_op(op, arith.andi(op.lhs, arith.constant(vector, low_bits)))
    return None


def _mask_by_the_divisor(op: Any, rewriter: Any) -> None:
    from mlir.dialects import arith

    rewriter.replace_op(op, arith.andi(op.lhs, op.rhs))


add_negated = Exercise(
    task="Write a pattern for arith.addf that turns x + (-y) and (-y) + x into one arith.subf, "
    "so that no arith.negf is left. Other sums must keep their answers.",
    judge=_rewrites(
        "arith.addf",
        lowers(_SUMS, without=["arith.negf", "arith.addf"], having=["arith.subf"]),
        (_SCALAR_SUMS, {"without": ["arith.negf", "arith.addf"]}),
        (_OTHER_SUMS, {}),
    ),
    hint="value.owner is the op that made a value, and an arith.NegFOp has an .operand. Either "
    "side may be the negated one, and x comes first in the subtraction both times.",
    solution=subtract_instead,
    mistake=_subtract_in_the_same_order,
)

remainder_by_masking = Exercise(
    task="Write a pattern for arith.remui that uses arith.andi wherever that gives the same "
    "answer. Each divisor is a constant vector of equal numbers.",
    judge=_rewrites(
        "arith.remui",
        lowers(_remainders("vector<16xi32>", 6, 8), having=["arith.andi"]),
        (_remainders("vector<16xi32>", 2, 8, 1024), {"without": _DIVISIONS}),
        (_remainders("vector<4xi16>", 3, 12, 24, 64), {"having": ["arith.andi"]}),
    ),
    hint="The remainder by 8 is the lowest three bits. Can some bits give the remainder by 6? "
    "The helper exponent_of tells 8 from 6.",
    solution=keep_low_bits,
    mistake=_mask_by_the_divisor,
)
