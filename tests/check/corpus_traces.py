"""The outside programs under ordinary pipelines."""

import workbench as wb
from tests.support import CORPUS

CPU_PIPELINE = """canonicalize, one-shot-bufferize{bufferize-function-boundaries}, convert-linalg-to-loops,
  convert-vector-to-scf, expand-strided-metadata, lower-affine, cse, convert-scf-to-cf,
  convert-vector-to-llvm, convert-math-to-libm, convert-to-llvm, reconcile-unrealized-casts"""
XEGPU_PIPELINE = "canonicalize, cse, loop-invariant-code-motion, xegpu-wg-to-sg-distribute, lower-affine, convert-scf-to-cf"
CPU_FILES = sorted(CORPUS.glob("cpu/**/*.mlir"))
# Interpreting a dozen stages of a large matmul or attention kernel takes minutes.
XEGPU_FILES = [
    path
    for path in sorted(CORPUS.glob("xegpu/**/*.mlir"))
    if not any(
        word in path.name
        for word in ("4kx4k", "1024", "flash", "gemm_with_extract", "optimize_transpose")
    )
]


def cpu_traces():
    return (wb.load(path).lower(CPU_PIPELINE) for path in CPU_FILES)


def xegpu_traces():
    return (wb.load(path).lower(XEGPU_PIPELINE) for path in XEGPU_FILES)
