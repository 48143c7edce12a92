import workbench as wb

SQUARES = wb.exercise("square-them-all").solution
HEAD = "func.func @squares(%data: memref<8xf32>) {\n%c0 = arith.constant 0 : index\n"
LOAD = "%v = vector.load %data[%c0] : memref<8xf32>, vector<8xf32>\n"
STORE = "vector.store %s, %data[%c0] : memref<8xf32>, vector<8xf32>\nreturn }"
CONSTANT = "%s = arith.constant dense<[0., 1., 4., 9., 16., 25., 36., 49.]> : vector<8xf32>\n"

RIGHT = {
    "predict-a-vector": [(0, 2, 4, 6), [0.0, 2.0, 4.0, 6.0], range(0, 8, 2)],
    "square-them-all": [
        f"{HEAD}{LOAD}%s = arith.mulf %v, %v : vector<8xf32>\n{STORE}",
        SQUARES.replace("@squares", "@mine").replace("%x", "%element"),
        f"```mlir\n{SQUARES}\n```",
    ],
}
WRONG = {
    "predict-a-vector": {"constant": 2},
    "square-them-all": {
        "constant": f"{HEAD}{CONSTANT}{STORE}",
        "dead code": f"{HEAD}{LOAD}%unused = arith.mulf %v, %v : vector<8xf32>\n{CONSTANT}{STORE}",
        "another type": SQUARES.replace("f32", "f64"),
    },
}
