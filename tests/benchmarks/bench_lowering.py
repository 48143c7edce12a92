"""Recording stages against a plain mlir-opt run; start-up times; growth with size and with use."""

import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

import workbench as wb
from tests.benchmarks.figures import Figure, best_seconds
from tests.support import ROOT
from workbench.ir.bindings import installed_file

PASSES = [
    "canonicalize", "cse", "convert-linalg-to-loops", "loop-invariant-code-motion", "canonicalize",
    "convert-vector-to-scf", "lower-affine", "cse", "convert-scf-to-cf", "expand-strided-metadata",
    "convert-vector-to-llvm", "finalize-memref-to-llvm", "convert-to-llvm", "canonicalize",
    "reconcile-unrealized-casts",
]  # fmt: skip
FUNCTION = """func.func @f{n}(%a: memref<{size}x8xf32>, %b: memref<8x8xf32>, %c: memref<{size}x8xf32>) {{
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%c : memref<{size}x8xf32>)
  linalg.matmul ins(%a, %b : memref<{size}x8xf32>, memref<8x8xf32>) outs(%c : memref<{size}x8xf32>)
  %i = arith.constant 1 : index
  %x = memref.load %b[%i, %i] : memref<8x8xf32>
  %y = arith.mulf %x, %x : f32
  memref.store %y, %b[%i, %i] : memref<8x8xf32>
  return
}}
"""
CHEAP_PASSES = ["canonicalize", "cse", "loop-invariant-code-motion", "symbol-dce"]
TO_LLVM = [
    "canonicalize", "cse", "finalize-memref-to-llvm", "convert-arith-to-llvm",
    "convert-func-to-llvm", "reconcile-unrealized-casts",
]  # fmt: skip
STATEMENTS = """  %i{n} = arith.constant {at} : index
  %x{n} = memref.load %m[%i{n}] : memref<64xf32>
  %y{n} = arith.mulf %x{n}, %v{n} : f32
  %v{next} = arith.addf %y{n}, %x{n} : f32
  memref.store %v{next}, %m[%i{n}] : memref<64xf32>
"""
LESSON = "transfer-to-scatter,attach-xegpu-layouts{sg-layout=4,2,6,1 sg-data=1,1,1,32},xegpu-wg-to-sg-distribute,cse,canonicalize"


def program_of(lines):
    return "".join(FUNCTION.format(n=n, size=8 + n % 50) for n in range(lines // 10))


def one_function_of(lines):
    count = lines // 5
    body = "".join(STATEMENTS.format(n=n, next=n + 1, at=n % 64) for n in range(count))
    return (
        f"func.func @f(%m: memref<64xf32>, %v0: f32) -> f32 {{\n{body}  return %v{count} : f32\n}}"
    )


def in_python(path, passes):
    return wb.load(path).lower(passes)[-1].text


def by_command(path, passes):
    words = [sys.executable, "-m", "workbench", "lower", path, "-p", ",".join(passes)]
    subprocess.run(words, check=True, capture_output=True)


def recording(text, passes, repeats, record=in_python):
    """The two take turns, so that a busy moment of the machine slows both."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "big.mlir")).write_text(text)
        tool = [installed_file("mlir", "bin/mlir-opt"), path, "-o", Path(folder, "out.mlir")]
        flags = ["--mlir-disable-threading", *(f"--{name}" for name in passes)]
        rounds = [
            (
                best_seconds(lambda: record(path, passes), 1),
                best_seconds(lambda: subprocess.run([*tool, *flags], check=True), 1),
            )
            for _ in range(repeats)
        ]
    ours, plain = map(min, zip(*rounds, strict=True))
    return ours, "mlir-opt, one thread", plain, 1.3


def first_stage(text):
    trace = wb.load(text).lower(PASSES, wait=False)
    trace.cancel()
    return trace[0].text


def command_seconds(*words):
    return best_seconds(
        lambda: subprocess.run([sys.executable, *words], check=True, capture_output=True)
    )


def resident_megabytes():
    process = psutil.Process()
    return sum(each.memory_info().rss for each in [process, *process.children()]) / 2**20


def measure():
    example = ROOT / "workbench" / "examples" / "scattered-load.mlir"
    yield Figure(
        "`import workbench`, with Python's start",
        command_seconds("-c", "import workbench"),
        "limit",
        0.3,
    )
    seconds = command_seconds(
        "-m", "workbench", "lower", example, "-p", "convert-vector-to-xegpu,cse"
    )
    yield Figure("`workbench lower`, small file", seconds, "limit", 1)
    for command in (["run"], ["check", "-p", "convert-vector-to-xegpu,cse"]):
        seconds = command_seconds("-m", "workbench", *command, example, "--grid", "1,8,1")
        yield Figure(f"`workbench {command[0]}`, small file", seconds, "limit", 1)

    def lesson():
        return [stage.text for stage in wb.load(example).lower(LESSON)]

    yield Figure("Warm `lower` of a lesson's kernel, 5 passes", best_seconds(lesson), "limit", 0.1)
    for _ in range(100):
        lesson()
    before, processes = resident_megabytes(), len(psutil.Process().children())
    for _ in range(1000):
        lesson()
    yield Figure(
        "Memory after 1,000 more lowerings, workers included",
        resident_megabytes(),
        "before",
        before,
        1.05,
        "MiB",
    )
    yield Figure("Workers after them", len(psutil.Process().children()), "before", processes, 1, "")

    text = program_of(50_000)
    small = Figure(
        "Load and record 15 passes, 5,000 lines", *recording(program_of(5_000), PASSES, 7)
    )
    large = Figure("Load and record 15 passes, 50,000 lines", *recording(text, PASSES, 2))
    yield from (small, large)
    growth, plain_growth = large.ours / small.ours, large.theirs / small.theirs
    yield Figure("The same at ten times the size", growth, "mlir-opt", plain_growth, 1.2, "times")
    for work, passes in (("4 cheap passes", CHEAP_PASSES), ("6 passes to LLVM", TO_LLVM)):
        yield Figure(
            f"Load and record {work}, one function of 50,000 lines",
            *recording(one_function_of(50_000), passes, 7),
        )
    yield Figure(
        "Load and record 15 passes, 400 small functions", *recording(program_of(4_000), PASSES, 7)
    )
    yield Figure(
        "`workbench lower`, 15 passes, 50,000 lines", *recording(text, PASSES, 2, by_command)
    )
    yield Figure(
        "`workbench lower`, 6 passes to LLVM, one function of 50,000 lines",
        *recording(one_function_of(50_000), TO_LLVM, 5, by_command),
    )
    first = best_seconds(lambda: first_stage(text), 2)
    yield Figure("Text of the first stage, 50,000 lines", first, "limit", 1)
