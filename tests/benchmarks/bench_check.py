"""How quick `check` is, and how many planted faults it blames on the right stage."""

import random

import workbench as wb
from tests.benchmarks.figures import Figure, best_seconds
from tests.check.corpus_traces import cpu_traces, xegpu_traces
from tests.check.mutation import blamed_share

MATMUL = """func.func @f(%a: tensor<16x32xf32>, %b: tensor<32x16xf32>, %c: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %d = linalg.matmul ins(%a, %b : tensor<16x32xf32>, tensor<32x16xf32>) outs(%c : tensor<16x16xf32>) -> tensor<16x16xf32>
  return %d : tensor<16x16xf32>
}"""
TO_LLVM = """linalg-generalize-named-ops, canonicalize, one-shot-bufferize{bufferize-function-boundaries},
  cse, convert-linalg-to-affine-loops, affine-loop-tile{tile-size=8}, affine-loop-invariant-code-motion,
  func.func(affine-loop-unroll{unroll-factor=2}), affine-scalrep, canonicalize, lower-affine, cse, convert-scf-to-cf,
  expand-strided-metadata, finalize-memref-to-llvm, convert-arith-to-llvm, convert-cf-to-llvm,
  convert-func-to-llvm, reconcile-unrealized-casts, canonicalize"""


def measure():
    def lower_and_check():
        assert wb.load(MATMUL).lower(TO_LLVM).check().verdict == "same"

    yield Figure(
        "Lower and check 20 passes, 16×16×32 matmul to LLVM",
        best_seconds(lower_and_check),
        "limit",
        2,
    )
    for name, traces, on_runner in (("CPU", cpu_traces, True), ("XeGPU", xegpu_traces, False)):
        chance = random.Random(0)
        # An input that faults has no answer to keep, and a real clock gives the runner none.
        sound = (t for t in traces() if not t[0].run().faults and "rtclock" not in t[0].text)
        counts = [blamed_share(trace, chance, 20, on_runner) for trace in sound]
        if changing := sum(count for count, _ in counts):
            missed = 100 * (1 - sum(blamed for _, blamed in counts) / changing)
            yield Figure(
                f"Planted faults missed or misplaced, of {changing} in {name} programs",
                missed,
                "limit",
                1,
                unit="%",
            )
