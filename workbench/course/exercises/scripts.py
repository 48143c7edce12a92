"""What the lessons on tiling and vectorization share: a matmul, and transform scripts for it."""

from typing import Any

from workbench.course.exercises.base import Wrong
from workbench.loading import load_program
from workbench.program import Program
from workbench.trace import Trace


def matmul(m: int, n: int, k: int) -> Program:
    a, b, c = (f"memref<{rows}x{columns}xf32>" for rows, columns in [(m, k), (k, n), (m, n)])
    op = f"linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c})"
    text = f"func.func @matmul(%a: {a}, %b: {b}, %c: {c}) {{\n  {op}\n  return\n}}"
    return load_program(text, name="the matmul")


def tiling_script(sizes: list[int], *then: str) -> str:
    """Tiles the matmul. The lines of `then` may use the handle `%tile`."""
    loops = sum(map(bool, sizes))
    steps = [
        '%op = transform.structured.match ops{["linalg.matmul"]} in %program : (!handle) -> !handle',
        f"%tile, %loops:{loops} = transform.structured.tile_using_for %op tile_sizes {sizes}",
        f"    : (!handle) -> ({', '.join(['!handle'] * (loops + 1))})",
        *then,
        "transform.yield",
    ]
    opening = "transform.named_sequence @__transform_main(%program: !handle) {"
    return "\n".join(
        ["!handle = !transform.any_op", opening, *(f"  {each}" for each in steps), "}"]
    )


def scripted(program: Program, answer: Any) -> Trace:
    """The program before and after a learner's script, which must succeed."""
    if not isinstance(answer, str) or "{" not in answer:
        raise Wrong("give a whole transform script as text, from its first line to its last brace.")
    trace = program.lower(script=answer, timeout=20)
    if trace.failure:
        raise Wrong(trace.failure.message, trace.why())
    return trace


def require_same_answer(trace: Trace, usual_cause: str = "") -> None:
    if (report := trace.check(timeout=10)).verdict != "same":
        said = f"{report.summary.removeprefix('differs: ')}\n{usual_cause}"
        raise Wrong(said, report.side_by_side or report)
