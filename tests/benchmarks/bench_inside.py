"""Watching a transform script, and looking into long IR."""

import workbench as wb
from tests.benchmarks.bench_lowering import one_function_of, program_of
from tests.benchmarks.figures import Figure, best_seconds
from tests.lowering.programs import TILE, match, matmul, mlir_opt, script, vectorize


def chain(length):
    adds = "\n".join(f"%{i + 1} = arith.addi %{i}, %a : i32" for i in range(length))
    return f"func.func @f(%a: i32) -> i32 {{\n%0 = arith.muli %a, %a : i32\n{adds}\nreturn %{length} : i32\n}}"


LONG_PASSES = {
    "convert-arith-to-llvm on one function": (chain, "convert-arith-to-llvm"),
    "canonicalize on one function": (one_function_of, "canonicalize"),
    "convert-linalg-to-loops on many functions": (program_of, "convert-linalg-to-loops"),
}
QUESTIONS = {
    "`why()`": lambda trace: trace.why(),
    "Origins": lambda trace: trace.origins(0, 2003),
    "Rewrites": lambda trace: trace[1].rewrites(),
}


def first_answer_seconds(question, text, pipeline):
    """Of a new trace, whose stages have been neither printed nor read."""
    trace = wb.load(text).lower(pipeline)
    return best_seconds(lambda: repr(question(trace)), 1)


def questions():
    for work, (text_of, pipeline) in LONG_PASSES.items():
        for name, question in QUESTIONS.items():
            short, long = (
                first_answer_seconds(question, text_of(lines), pipeline) for lines in (5000, 20_000)
            )
            yield Figure(f"{name} for {work}, 20,000 lines", long, "limit", 2.0)
            yield Figure("The same", long, "four times 5,000 lines", 4 * short, 1.3)


def measure():
    yield from questions()
    kernels = "".join(matmul(8, 8, 4).replace("@mm", f"@mm{i}") for i in range(400))
    text = kernels + script(match("%mm", "linalg.matmul"), TILE, vectorize("%tile"))
    flags = ("--transform-interpreter", "--mlir-disable-threading")
    yield Figure(
        "Load, run and audit a transform script on 400 matmuls",
        best_seconds(lambda: wb.load(text).lower("transform-interpreter")),
        "mlir-opt",
        best_seconds(lambda: mlir_opt(text, *flags)),
        most=1.3,
    )

    trace = wb.load(chain(20_000)).lower("convert-arith-to-llvm")
    trace.origins(1, 10_000)
    yield Figure("Later origins", best_seconds(lambda: trace.origins(0, 5000)), "limit", 0.2)
    drawing = best_seconds(lambda: trace[0].graph("%10000").svg)
    yield Figure("Draw a slice of 20,000 lines", drawing, "limit", 1.0)

    pipeline = (
        "builtin.module(func.func(convert-linalg-to-loops,canonicalize,convert-scf-to-cf),cse)"
    )
    flags = ("-p", pipeline, "--mlir-print-ir-after-all", "--mlir-disable-threading")
    log = mlir_opt(kernels, *flags).stderr
    yield Figure(
        "Read a log of 1,200 dumps",
        best_seconds(lambda: wb.load(log)),
        "mlir-opt writing it",
        best_seconds(lambda: mlir_opt(kernels, *flags)),
    )
