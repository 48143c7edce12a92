"""Small programs and scripts that the tests of looking inside a pass share."""

import subprocess

from workbench.ir.bindings import installed_file

HANDLE = "!transform.any_op"

SUMS = """\
func.func @f(%a: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %x = arith.addi %a, %c0 : i32
  %y = arith.addi %x, %c1 : i32
  %z = arith.addi %y, %c2 : i32
  %p = arith.muli %z, %c2 : i32
  return %p : i32
}
"""


def matmul(m=4, n=4, k=4):
    a, b, c = (f"memref<{rows}x{columns}xf32>" for rows, columns in ((m, k), (k, n), (m, n)))
    return (
        f"func.func @mm(%a: {a}, %b: {b}, %c: {c}) {{\n"
        f"  linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c})\n"
        "  return\n}\n"
    )


def match(name, op, within="%root"):
    return (
        f'{name} = transform.structured.match ops{{["{op}"]}} in {within} : ({HANDLE}) -> {HANDLE}'
    )


TILE = f"%tile, %loops:2 = transform.structured.tile_using_for %mm tile_sizes [4, 4] : ({HANDLE}) -> ({HANDLE}, {HANDLE}, {HANDLE})"


def vectorize(handle, more=""):
    return f"transform.structured.vectorize {handle} {more} : {HANDLE}"


def suppressed(*lines):
    return (
        f"transform.sequence %root : {HANDLE} failures(suppress) {{",
        f"^bb0(%inner: {HANDLE}):",
        *lines,
        "}",
    )


def script(*lines, helpers=""):
    """The given lines start on line 3."""
    return "\n".join(
        [
            "module attributes {transform.with_named_sequence} {",
            f"transform.named_sequence @__transform_main(%root: {HANDLE}) {{",
            *lines,
            f"transform.yield\n}}\n{helpers}}}\n",
        ]
    )


def line_with(text, part):
    return next(number for number, line in enumerate(text.split("\n"), 1) if part in line)


def mlir_opt(text, *flags):
    command = [installed_file("mlir", "bin/mlir-opt"), *map(str, flags)]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)
