import workbench as wb

GUARDED = wb.exercise("guard-the-tail").solution
TEST = "%inside = arith.cmpi ult, %i, %size : index"

RIGHT = {
    "who-writes-where": [(0, 1) * 3, [at % 2 for at in range(6)]],
    "guard-the-tail": [
        GUARDED.replace("ult", "ule").replace("constant 10", "constant 9"),
        GUARDED.replace("ult, %i, %size", "sgt, %size, %i").replace("@negate", "@mine"),
    ],
}
WRONG = {
    "who-writes-where": {"constant": [0] * 6},
    "guard-the-tail": {
        "constant": GUARDED.replace("arith.negf %x", "arith.constant -1.0"),
        "dead code": GUARDED.replace(
            TEST, "%inside = arith.constant true\n" + TEST.replace("%inside", "%unused")
        ),
        "nobody is let in": GUARDED.replace(TEST, "%inside = arith.constant false"),
        "a loop in place of the threads": """func.func @negate(%data: memref<10xf32>) {
          affine.for %i = 0 to 10 {
            %x = memref.load %data[%i] : memref<10xf32>
            %y = arith.negf %x : f32
            memref.store %y, %data[%i] : memref<10xf32>
          }
          return
        }""",
        "one short": GUARDED.replace("constant 10", "constant 9"),
        "only thread 10 is kept out": GUARDED.replace("ult", "ne"),
        "spare threads repeat the last element": GUARDED.replace(
            "%i = gpu.global_id x",
            "%id = gpu.global_id x\n%last = arith.constant 9 : index\n"
            "%i = arith.minui %id, %last : index",
        ),
    },
}
