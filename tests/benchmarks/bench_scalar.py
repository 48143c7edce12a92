"""Loop nests over scalars, with fault checks on, beside xDSL's interpreter."""

import numpy as np

import workbench as wb
from tests.benchmarks.figures import Figure, best_seconds

SIZE = 32
MATMUL = """%x = memref.load %a[%i, %k] : M
  %y = memref.load %b[%k, %j] : M
  %z = memref.load %c[%i, %j] : M
  %product = arith.mulf %x, %y : f32
  %sum = arith.addf %z, %product : f32
  memref.store %sum, %c[%i, %j] : M"""
# In all but the first two, each iteration needs what the one before it gave, so none can be batched.
# The body, and the type and start of what it carries from %s to %t.
NESTS = {
    "matmul": (MATMUL, None, None),
    "sums into one column": (MATMUL.replace("%c[%i, %j]", "%c[%i, %c0]"), None, None),
    "matmul that reads its own output": (MATMUL.replace("%a[%i, %k]", "%c[%k, %i]"), None, None),
    "running maximum, with a branch": (
        """%x = memref.load %c[%k, %i] : M
        %y = memref.load %a[%j, %k] : M
        %less = arith.cmpf olt, %x, %y : f32
        scf.if %less { memref.store %y, %c[%i, %j] : M }""",
        None,
        None,
    ),
    "sum of products": (
        """%x = memref.load %a[%i, %k] : M
        %y = memref.load %b[%k, %j] : M
        %product = arith.mulf %x, %y : f32
        %t = arith.addf %s, %product : f32""",
        "f32",
        "memref.load %c[%c0, %c0] : M",
    ),
    "hash of the counters": (
        """%x = arith.index_cast %k : index to i32
        %scaled = arith.muli %s, %prime : i32
        %t = arith.addi %scaled, %x : i32""",
        "i32",
        "arith.constant 7 : i32",
    ),
    "updates of a tensor": (
        """%x = memref.load %a[%i, %k] : M
        %u = tensor.insert %x into %s[%j, %k] : T
        %y = tensor.extract %u[%j, %c0] : T
        %t = tensor.insert %y into %u[%i, %j] : T""",
        "T",
        "tensor.empty() : T",
    ),
}


def text_of(body, type_, start):
    result = "%r3"
    for depth, counter in enumerate("kji"):
        head, last = f"scf.for %{counter} = %c0 to %n step %c1", f"%r{depth}" if depth else "%t"
        carried, given = (("%s", "%s1"), ("%s1", "%s2"), ("%s2", "%start"))[depth]
        if type_:
            head = f"%r{depth + 1} = {head} iter_args({carried} = {given}) -> ({type_})"
            body += f"\nscf.yield {last} : {type_}"
        body = f"{head} {{\n{body}\n}}"
    text = f"""func.func @main(%a: M, %b: M, %c: M) -> ({type_ or ""}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = arith.constant {SIZE} : index
      %prime = arith.constant 31 : i32
      {f"%start = {start}" if type_ else ""}
      {body}
      func.return {f"{result} : {type_}" if type_ else ""} }}"""
    return text.replace("M", f"memref<{SIZE}x{SIZE}xf32>").replace(
        "T", f"tensor<{SIZE}x{SIZE}xf32>"
    )


def xdsl_seconds(text, args):
    """And what it returned, followed by its last argument."""
    from xdsl.context import Context
    from xdsl.dialects import arith, builtin, func, memref, scf, tensor
    from xdsl.interpreter import Interpreter
    from xdsl.interpreters import register_implementations
    from xdsl.interpreters.shaped_array import ShapedArray
    from xdsl.interpreters.utils.ptr import TypedPtr
    from xdsl.parser import Parser

    context, results = Context(), []
    for dialect in (arith.Arith, builtin.Builtin, func.Func, memref.MemRef, scf.Scf, tensor.Tensor):
        context.load_dialect(dialect)
    peer = Interpreter(Parser(context, text).parse_module())
    register_implementations(peer, context)
    arrays = [ShapedArray(TypedPtr.new_float32(a.ravel().tolist()), [SIZE, SIZE]) for a in args]
    seconds = best_seconds(lambda: results.extend(peer.call_op("main", tuple(arrays))), 1)
    plain = [getattr(value, "value", value) for value in (*results, arrays[-1])]
    return seconds, [getattr(value, "data", value) for value in plain]


def measure():
    args = (np.random.default_rng(0).random((3, SIZE, SIZE)) / 64).astype(np.float32)
    for work, nest in NESTS.items():
        program = wb.load(text := text_of(*nest))
        theirs, wanted = xdsl_seconds(text, args)
        run = program.run(*args)
        for ours, expected in zip([*run.results, run.args[-1]], wanted, strict=True):
            np.testing.assert_allclose(np.ravel(ours), expected, 1e-3)
        seconds = best_seconds(lambda p=program: p.run(*args))
        yield Figure(f"Scalar {work}, {SIZE}³", seconds, "xDSL", theirs, 1 / 100)
        if work == "matmul":
            branches = program.lower("convert-scf-to-cf")[-1]
            seconds = best_seconds(lambda p=branches: p.run(*args))
            yield Figure("The same, lowered to `cf`", seconds, "xDSL on `scf`", theirs, 1 / 100)
