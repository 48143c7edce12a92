from mlir import ir
from mlir.dialects import arith, scf

BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries}"
AFFINE = [BUFFERIZE, "convert-linalg-to-affine-loops"]


def return_a_constant(module):
    body = module.body.operations[0].regions[0].blocks[0]
    end = body.operations[len(body.operations) - 1]
    with ir.InsertionPoint(end):
        zeros = ir.Attribute.parse("dense<0.0> : tensor<4x6xf32>")
        end.operands[0] = arith.constant(zeros.type, zeros)


def add_an_empty_loop(module):
    with ir.InsertionPoint.at_block_begin(module.body.operations[0].regions[0].blocks[0]):
        zero, one = (arith.constant(ir.IndexType.get(), number) for number in (0, 1))
        with ir.InsertionPoint(scf.ForOp(zero, one, one).body):
            scf.yield_([])


RIGHT = {
    "down-to-loops": [
        "--one-shot-bufferize --convert-linalg-to-loops",
        [*AFFINE, "lower-affine", "canonicalize"],
    ],
    "down-to-branches": [
        [*AFFINE, "lower-affine", "cse", "convert-scf-to-cf"],
        "one-shot-bufferize,\n convert-linalg-to-affine-loops,\n lower-affine,\n convert-scf-to-cf",
    ],
}
WRONG = {
    "down-to-loops": {
        "constant": [return_a_constant, "canonicalize", add_an_empty_loop],
        "dead code": [BUFFERIZE, "convert-linalg-to-loops", "convert-scf-to-cf", add_an_empty_loop],
        "other loops": AFFINE,
    },
    "down-to-branches": {
        "constant": [return_a_constant, "canonicalize", add_an_empty_loop, "convert-scf-to-cf"],
        "dead code": [add_an_empty_loop, "convert-scf-to-cf"],
        "no affine loops": [BUFFERIZE, "convert-linalg-to-loops", "convert-scf-to-cf"],
    },
}
