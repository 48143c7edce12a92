"""Loops whose iterations depend on each other, beside `on="cpu"` and xDSL's interpreter.

Each run is the first of a newly loaded program, so both sides compile.
"""

import numpy as np

import workbench as wb
from tests.benchmarks.figures import Figure, best_seconds

SIZE, XDSL_SIZE = 2000, 64
FORMS = {
    "affine": "",
    "scf": "lower-affine",
    "cf": "lower-affine,convert-scf-to-cf",
    "llvm": "lower-affine,convert-scf-to-cf,convert-vector-to-llvm,convert-to-llvm,"
    "reconcile-unrealized-casts",
}
STEP = """func.func private @step(%s: f32, %x: f32) -> f32 {
  %half = arith.constant 0.5 : f32
  %old = arith.mulf %s, %half : f32
  %new = arith.addf %old, %x : f32
  return %new : f32
}"""
# The body, the type that it carries from %s to %t, and the first value of that.
LOOPS = {
    "Gauss-Seidel sweep": (
        """%up = affine.load %a[%i - 1, %j] : !m
        %left = affine.load %a[%i, %j - 1] : !m
        %right = affine.load %a[%i, %j + 1] : !m
        %down = affine.load %a[%i + 1, %j] : !m
        %0 = arith.addf %up, %down : f32
        %1 = arith.addf %left, %right : f32
        %2 = arith.addf %0, %1 : f32
        %t = arith.mulf %2, %quarter : f32
        affine.store %t, %a[%i, %j] : !m""",
        "f32",
        "0.0",
    ),
    "Hash of the counters": (
        """%x = arith.index_cast %j : index to i32
        %0 = arith.muli %s, %prime : i32
        %t = arith.xori %0, %x : i32""",
        "i32",
        "7",
    ),
    "Running maximum, with a branch": (
        """%x = affine.load %a[%i, %j] : !m
        %y = arith.mulf %s, %quarter : f32
        %less = arith.cmpf olt, %x, %y : f32
        %t = scf.if %less -> f32 {
          affine.store %y, %a[%i, %j] : !m
          scf.yield %y : f32
        } else {
          scf.yield %x : f32
        }""",
        "f32",
        "0.0",
    ),
    "Filter that calls a function": (
        """%x = affine.load %a[%i, %j] : !m
        %t = func.call @step(%s, %x) : (f32, f32) -> f32
        affine.store %t, %a[%i, %j] : !m""",
        "f32",
        "0.0",
    ),
    "Filter on vectors of 8": (
        """%x = affine.vector_load %a[%i, %j - 1] : !m, vector<8xf32>
        %by = vector.broadcast %quarter : f32 to vector<8xf32>
        %t = vector.fma %s, %by, %x : vector<8xf32>""",
        "vector<8xf32>",
        "dense<0.0>",
    ),
    "Xorshift on vectors of 4": (
        """%by = arith.constant dense<[13, 7, 5, 11]> : vector<4xi32>
        %0 = arith.shli %s, %by : vector<4xi32>
        %1 = arith.xori %s, %0 : vector<4xi32>
        %2 = arith.shrui %1, %by : vector<4xi32>
        %t = arith.xori %1, %2 : vector<4xi32>""",
        "vector<4xi32>",
        "dense<12345>",
    ),
}


def text_of(size, body, type_, start):
    return f"""!m = memref<{size + 8}x{size + 8}xf32>
    {STEP}
    func.func @main(%a: !m) -> {type_} {{
      %quarter = arith.constant 0.25 : f32
      %prime = arith.constant 31 : i32
      %start = arith.constant {start} : {type_}
      %last = affine.for %i = 1 to {size + 1} iter_args(%r = %start) -> {type_} {{
        %row = affine.for %j = 1 to {size + 1} iter_args(%s = %r) -> {type_} {{
          {body}
          affine.yield %t : {type_}
        }}
        affine.yield %row : {type_}
      }}
      return %last : {type_}
    }}"""


def grid_of(size):
    return np.random.default_rng(0).random((size + 8, size + 8), np.float32)


def first_run(text, form, grid, on):
    """Returns the best time of a first run, and that run."""
    times, runs = [], []
    for _ in range(3):
        program = wb.load(text)
        program = program.lower(FORMS[form])[-1] if FORMS[form] else program
        times.append(best_seconds(lambda p=program: runs.append(p.run(grid, on=on)), 1))
        del runs[:-1]
    return min(times), runs[0]


def xdsl_seconds(loop):
    """Returns the time for `SIZE`, scaled up from a run of `XDSL_SIZE`."""
    from xdsl.context import Context
    from xdsl.dialects import arith, builtin, func, memref, scf
    from xdsl.interpreter import Interpreter
    from xdsl.interpreters import register_implementations
    from xdsl.interpreters.shaped_array import ShapedArray
    from xdsl.interpreters.utils.ptr import TypedPtr
    from xdsl.parser import Parser

    context, grid = Context(), grid_of(XDSL_SIZE)
    for dialect in (arith.Arith, builtin.Builtin, func.Func, memref.MemRef, scf.Scf):
        context.load_dialect(dialect)
    text = wb.load(text_of(XDSL_SIZE, *loop)).lower(FORMS["scf"])[-1].text
    peer = Interpreter(Parser(context, text).parse_module())
    register_implementations(peer, context)
    array = ShapedArray(TypedPtr.new_float32(grid.ravel().tolist()), list(grid.shape))
    return best_seconds(lambda: peer.call_op("main", (array,))) * (SIZE / XDSL_SIZE) ** 2


def measure():
    grid = grid_of(SIZE)
    for name, loop in LOOPS.items():
        times = []
        for form in FORMS:
            ours, run = first_run(text := text_of(SIZE, *loop), form, grid, "interpreter")
            theirs, wanted = first_run(text, form, grid, "cpu")
            assert not run.faults and np.array_equal(run.args[0], wanted.args[0])
            np.testing.assert_array_equal(run.results, wanted.results)
            times.append(ours)
            yield Figure(f"{name}, {SIZE}², in `{form}`", ours, '`on="cpu"`', theirs, 3)
        if "vector" not in loop[1]:  # xDSL runs no vector op
            peer = f"xDSL on `scf`, scaled up from {XDSL_SIZE}²"
            yield Figure("The slowest of these", max(times), peer, xdsl_seconds(loop), 1 / 2000)
