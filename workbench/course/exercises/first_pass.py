"""Exercises of the lesson on writing a pass. Each answer is a function of (op, rewriter)."""

import inspect
from typing import Any

from workbench.course.exercises.base import Exercise
from workbench.course.exercises.judges import Judge, lowers
from workbench.lowering.user.python_passes import pattern

_SUMS = """
func.func @sums(%x: vector<8xf32>, %y: vector<8xf32>) -> (vector<8xf32>, vector<8xf32>) {
  %minus_y = arith.negf %y : vector<8xf32>
  %right = arith.addf %x, %minus_y : vector<8xf32>
  %left = arith.addf %minus_y, %x : vector<8xf32>
  return %right, %left : vector<8xf32>, vector<8xf32>
}"""
_REMAINDERS = """
func.func @remainders(%x: vector<16xi32>) -> (vector<16xi32>, vector<16xi32>) {
  %six = arith.constant dense<6> : vector<16xi32>
  %eight = arith.constant dense<8> : vector<16xi32>
  %by_six = arith.remui %x, %six : vector<16xi32>
  %by_eight = arith.remui %x, %eight : vector<16xi32>
  return %by_six, %by_eight : vector<16xi32>, vector<16xi32>
}"""


def _as_pattern_for(root: str, judge: Judge) -> Judge:
    return lambda answer: judge(pattern(root)(answer) if inspect.isfunction(answer) else answer)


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
        return "the divisor is no power of two"
    low_bits = ir.Attribute.parse(f"dense<{divisor - 1}> : {vector}")
    rewriter.replace_op(op, arith.andi(op.lhs, arith.constant(vector, low_bits)))
    return None


def _mask_by_the_divisor(op: Any, rewriter: Any) -> None:
    from mlir.dialects import arith

    rewriter.replace_op(op, arith.andi(op.lhs, op.rhs))


add_negated = Exercise(
    task="Write a pattern for arith.addf that turns x + (-y) and (-y) + x into one arith.subf, "
    "so that no arith.negf is left.",
    judge=_as_pattern_for("arith.addf", lowers(_SUMS, without=["arith.negf"])),
    hint="value.owner is the op that made a value, and an arith.NegFOp has an .operand. Either "
    "side may be the negated one, and x comes first in the subtraction both times.",
    solution=subtract_instead,
    mistake=_subtract_in_the_same_order,
)

remainder_by_masking = Exercise(
    task="Write a pattern for arith.remui that uses arith.andi wherever that gives the same "
    "answer. The program takes remainders by the constants 6 and 8.",
    judge=_as_pattern_for("arith.remui", lowers(_REMAINDERS, having=["arith.andi"])),
    hint="The remainder by 8 is the lowest three bits. Is there such a mask for 6?",
    solution=keep_low_bits,
    mistake=_mask_by_the_divisor,
)
