import numpy as np

FLAG = """func.func @g(%a: index, %b: index) -> index {
  %step = arith.constant 2 : index
  %start = arith.constant 1 : index
  %r = scf.for %i = %start to %a step %step iter_args(%x = %b) -> index { scf.yield %i : index }
  return %r : index
}"""

RIGHT = {
    "shrink-by-hand": [FLAG],
    "drop-the-innocent-passes": [["mem2reg", "canonicalize"], "--mem2reg --canonicalize"],
    "predict-the-check-line": [np.array([100, 200, 300]).astype(np.int8)],
}
WRONG = {
    "shrink-by-hand": {
        "constant": "func.func @f() -> i32 { %c = arith.constant 1 : i32 \n return %c : i32 }",
        "dead code": FLAG.replace("return %r", "return %b"),
        "too long": FLAG.replace("{ scf.yield %i", "{ %j = arith.addi %i, %x : index \n %k = arith.addi %j, %x : index \n scf.yield %k"),
    },
    "drop-the-innocent-passes": {
        "constant": [lambda module: None],
        "dead code": "mem2reg,canonicalize,cse",
        "wrong order": "canonicalize,mem2reg",
        "another pass": "mem2reg,inline",
    },
    "predict-the-check-line": {"constant": [0, 0, 0], "what the bug gives": [100, 200, 300]},
}  # fmt: skip
