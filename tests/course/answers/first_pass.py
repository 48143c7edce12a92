from mlir import ir
from mlir.dialects import arith

import workbench as wb


def splat(number, vector):
    return arith.constant(vector, ir.Attribute.parse(f"dense<{number}> : {vector}"))


def divisor_of(op):
    return op.rhs.owner.value.get_splat_value().value


def left_first(op, rewriter):
    if isinstance(op.lhs.owner, arith.NegFOp):
        rewriter.replace_op(op, arith.subf(op.rhs, op.lhs.owner.operand))
    elif isinstance(op.rhs.owner, arith.NegFOp):
        rewriter.replace_op(op, arith.subf(op.lhs, op.rhs.owner.operand))


def subtract_the_arguments(op, rewriter):
    x, y = op.operation.block.arguments[:2]
    rewriter.replace_op(op, arith.subf(x, y))


def subtract_from_any_unary_op(op, rewriter):
    for kept, other in [(op.lhs, op.rhs), (op.rhs, op.lhs)]:
        if len(getattr(other.owner, "operands", ())) == 1:
            return rewriter.replace_op(op, arith.subf(kept, other.owner.operands[0]))


def subtract_in_vain(op, rewriter):
    arith.subf(op.lhs, op.rhs)


def replace_by_zeros(op, rewriter):
    zero = "0.0" if op.operation.name == "arith.addf" else 0
    rewriter.replace_op(op, splat(zero, op.rhs.type))


def masking(applies):
    def rule(op, rewriter):
        if applies(divisor_of(op), op):
            rewriter.replace_op(op, arith.andi(splat(divisor_of(op) - 1, op.rhs.type), op.lhs))

    return rule


def mask_by_a_difference(op, rewriter):
    if divisor_of(op) & (divisor_of(op) - 1) == 0:
        rewriter.replace_op(op, arith.andi(op.lhs, arith.subi(op.rhs, splat(1, op.rhs.type))))


def mask_in_vain(op, rewriter):
    arith.andi(op.lhs, op.rhs)


def divide_and_mask(op, rewriter):
    rest = arith.subi(op.lhs, arith.muli(arith.divui(op.lhs, op.rhs), op.rhs))
    rewriter.replace_op(op, arith.andi(rest, splat(0x7FFF, op.rhs.type)))


RIGHT = {
    "add-negated": [left_first, wb.pattern("arith.addf")(left_first)],
    "remainder-by-masking": [masking(lambda n, op: n.bit_count() == 1), mask_by_a_difference],
}
WRONG = {
    "add-negated": {
        "constant": replace_by_zeros,
        "dead code": subtract_in_vain,
        "only the shown program": subtract_the_arguments,
        "any op with one operand": subtract_from_any_unary_op,
        "no pattern": "canonicalize",
    },
    "remainder-by-masking": {
        "constant": replace_by_zeros,
        "dead code": mask_in_vain,
        "only 8": masking(lambda n, op: n == 8),
        "all but 6": masking(lambda n, op: n != 6),
        "multiples of 4": masking(lambda n, op: n % 4 == 0 or n == 2),
        "only i32": masking(lambda n, op: n.bit_count() == 1 and "i32" in str(op.rhs.type)),
        "still divides": divide_and_mask,
    },
}
