import numpy as np

import workbench as wb

COLUMN = wb.exercise("load-a-column").solution
LOAD = "xegpu.load {}[{}], %all : memref<{}xf32>, vector<6xindex>, vector<6xi1> -> vector<6xf32>"
GATHER = """%c0 = arith.constant 0 : index
%zeros = arith.constant dense<0.0> : vector<6xf32>
%column = vector.gather %flat[%c0] [%offsets], %all, %zeros
  : memref<48xf32>, vector<6xindex>, vector<6xi1>, vector<6xf32> into vector<6xf32>
"""
NUMBERS = "%column = arith.constant dense<[3., 11., 19., 27., 35., 43.]> : vector<6xf32>\n"


def ending(body, result="%column"):
    """The solution up to its load, and then this."""
    return f"{COLUMN.partition('%v = ')[0]}{body}\nreturn {result} : vector<6xf32> }}"


RIGHT = {
    "predict-the-offsets": [((24, 25, 26), (34, 35, 36)), np.arange(60).reshape(6, 10)[2:4, 4:7]],
    "load-a-column": [
        COLUMN.replace("@column", "@mine").replace("%flat", "%matrix"),
        ending(
            "%at = arith.constant dense<[3, 11, 19, 27, 35, 43]> : vector<6xindex>\n"
            f"%column = {LOAD.format('%flat', '%at', 48)}"
        ),
        COLUMN.replace("func.func @column", "func.func private @fetch")
        + """func.func @column(%flat: memref<48xf32>) -> vector<6xf32> {
          %v = call @fetch(%flat) : (memref<48xf32>) -> vector<6xf32>
          return %v : vector<6xf32> }""",
        ending("""%at = vector.shape_cast %offsets : vector<6xindex> to vector<2x3xindex>
        %on = arith.constant dense<true> : vector<2x3xi1>
        %v = xegpu.load %flat[%at], %on
          : memref<48xf32>, vector<2x3xindex>, vector<2x3xi1> -> vector<2x3xf32>
        %column = vector.shape_cast %v : vector<2x3xf32> to vector<6xf32>"""),
    ],
}
WRONG = {
    "predict-the-offsets": {"constant": [[24] * 3] * 2},
    "load-a-column": {
        "constant": ending(NUMBERS),
        "dead code": ending(f"{GATHER}%unused = {LOAD.format('%flat', '%offsets', 48)}"),
        "a load that is used, and decides nothing": ending(
            f"{GATHER}%row = {LOAD.format('%flat', '%step', 48)}\n"
            "%v = arith.select %all, %column, %row : vector<6xi1>, vector<6xf32>",
            "%v",
        ),
        "a helper that gathers": ending(GATHER).replace("@column", "private @fetch")
        + """func.func @column(%flat: memref<48xf32>) -> vector<6xf32> {
          %v = call @fetch(%flat) : (memref<48xf32>) -> vector<6xf32>
          return %v : vector<6xf32> }""",
        "a load of a copy": ending(
            f"{GATHER}%copy = memref.alloca() : memref<6xf32>\n"
            "vector.store %column, %copy[%c0] : memref<6xf32>, vector<6xf32>\n"
            f"%v = {LOAD.format('%copy', '%step', 6)}",
            "%v",
        ),
    },
}
