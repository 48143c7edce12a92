import numpy as np
from mlir import ir
from mlir.dialects import arith


def return_a_constant(module):
    body = module.body.operations[0].regions[0].blocks[0]
    end = body.operations[len(body.operations) - 1]
    with ir.InsertionPoint(end):
        window = ir.Attribute.parse("dense<[[10., 18.], [11., 19.], [12., 20.]]> : vector<3x2xf32>")
        end.operands[0] = arith.constant(window.type, window)


RIGHT = {
    "find-a-witness": [(100, 100), np.array([-1, 2], np.int8)],
    "go-round-the-bug": [
        "convert-vector-to-scf,convert-vector-to-xegpu",
        "--canonicalize --transfer-to-scatter --cse",
    ],
    "predict-the-damage": [np.isin(range(10), [5, 6, 7]), [False] * 5 + [True] * 3 + [False] * 2],
}
WRONG = {
    "find-a-witness": {
        "constant": 1,
        "zeros": [0, 0],
        "out of range": [200, 200],
        "fractions": [1.5, 1.5],
    },
    "go-round-the-bug": {
        "constant": [return_a_constant, "canonicalize"],
        "dead code": ["transfer-to-scatter", return_a_constant],
        "half way": "convert-vector-to-scf",
    },
    "predict-the-damage": {"constant": [1] * 10, "up to the end": [0] * 5 + [1] * 5},
}
