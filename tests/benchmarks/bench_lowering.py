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
LESSON = "transfer-to-scatter,attach-xegpu-layouts{sg-layout=4,2,6,1 sg-data=1,1,1,32},xegpu-wg-to-sg-distribute,cse,canonicalize"


def program_of(lines):
    return "".join(FUNCTION.format(n=n, size=8 + n % 50) for n in range(lines // 10))


def recording(lines):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "big.mlir")).write_text(program_of(lines))
        tool = [installed_file("mlir", "bin/mlir-opt"), path, "-o", Path(folder, "out.mlir")]
        flags = ["--mlir-disable-threading", *(f"--{name}" for name in PASSES)]
        plain = best_seconds(lambda: subprocess.run([*tool, *flags], check=True), 2)
        ours = best_seconds(lambda: wb.load(path).lower(PASSES)[-1].text, 2)
        first = best_seconds(lambda: first_stage(path), 2)
    return ours, plain, first


def first_stage(path):
    trace = wb.load(path).lower(PASSES, wait=False)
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

    (small, small_plain, _), (large, large_plain, first) = recording(5_000), recording(50_000)
    yield Figure(
        "Load and record 15 passes, 5,000 lines", small, "mlir-opt, one thread", small_plain, 1.3
    )
    yield Figure(
        "Load and record 15 passes, 50,000 lines", large, "mlir-opt, one thread", large_plain, 1.3
    )
    yield Figure(
        "The same at ten times the size",
        large / small,
        "mlir-opt",
        large_plain / small_plain,
        1.2,
        "times",
    )
    yield Figure("Text of the first stage, 50,000 lines", first, "limit", 1)
