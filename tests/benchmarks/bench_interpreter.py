"""The interpreter, with its fault checks on, beside Triton's and plain NumPy."""

import os
import tracemalloc

import numpy as np

import workbench as wb
from tests.benchmarks.figures import Figure, best_seconds
from tests.support import CORPUS

RANDOM = np.random.default_rng(0)

TILED_MATMUL = """gpu.module @m { gpu.func @matmul(%A: memref<256x256xf16>, %B: memref<256x256xf16>, %C: memref<256x256xf32>) kernel {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %c16 = arith.constant 16 : index
  %c256 = arith.constant 256 : index
  %x = gpu.block_id x
  %y = gpu.block_id y
  %top = arith.muli %x, %c16 : index
  %bottom = arith.addi %top, %c8 : index
  %left = arith.muli %y, %c16 : index
  %da = xegpu.create_nd_tdesc %A : memref<256x256xf16> -> !xegpu.tensor_desc<8x16xf16>
  %db = xegpu.create_nd_tdesc %B : memref<256x256xf16> -> !xegpu.tensor_desc<16x16xf16>
  %dc = xegpu.create_nd_tdesc %C : memref<256x256xf32> -> !xegpu.tensor_desc<8x16xf32>
  %zero = arith.constant dense<0.0> : !c
  %sum:2 = scf.for %k = %c0 to %c256 step %c16 iter_args(%c_top = %zero, %c_bottom = %zero) -> (!c, !c) {
    %a_top = xegpu.load_nd %da[%top, %k] : !xegpu.tensor_desc<8x16xf16> -> !a
    %a_bottom = xegpu.load_nd %da[%bottom, %k] : !xegpu.tensor_desc<8x16xf16> -> !a
    %b = xegpu.load_nd %db[%k, %left] : !xegpu.tensor_desc<16x16xf16> -> !b
    %0 = xegpu.dpas %a_top, %b, %c_top : !a, !b, !c -> !c
    %1 = xegpu.dpas %a_bottom, %b, %c_bottom : !a, !b, !c -> !c
    scf.yield %0, %1 : !c, !c
  }
  xegpu.store_nd %sum#0, %dc[%top, %left] : !c, !xegpu.tensor_desc<8x16xf32>
  xegpu.store_nd %sum#1, %dc[%bottom, %left] : !c, !xegpu.tensor_desc<8x16xf32>
  gpu.return
} }"""


def measure():
    yield from tiled_matmul()
    yield from large_matmul()


def tiled_matmul():
    a, b = RANDOM.integers(-4, 4, (2, 256, 256)).astype(np.float16)
    c, expected = np.zeros((256, 256), np.float32), a.astype(np.float32) @ b
    theirs = triton_seconds(a, b, expected)
    for level, lanes, most in (("subgroup", "16x", 1 / 50), ("lane", "", 1 / 10)):
        types = {"a": f"8x{lanes}f16", "b": f"16x{lanes}f16", "c": f"8x{lanes}f32"}
        program = wb.load("".join(f"!{n} = vector<{t}>\n" for n, t in types.items()) + TILED_MATMUL)
        run = program.run(a, b, c, grid=(16, 16, 1))
        assert (run.args[2] == expected).all() and run.launches[0].level == level
        ours = seconds(program, a, b, c, grid=(16, 16, 1))
        yield Figure(
            f"256³ matmul in 16×16 tiles, {level} level", ours, "Triton's interpreter", theirs, most
        )


def triton_seconds(a, b, expected):
    os.environ["TRITON_INTERPRET"] = "1"
    global tl  # Triton looks for its language among the kernel's globals
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def matmul(a, b, c):
        steps = tl.arange(0, 16)
        rows, columns = (
            tl.program_id(0) * 16 + steps[:, None],
            tl.program_id(1) * 16 + steps[None, :],
        )
        total = tl.zeros((16, 16), tl.float32)
        for k in range(0, 256, 16):
            left = tl.load(a + rows * 256 + (k + steps[None, :]))
            total = tl.dot(left, tl.load(b + (k + steps[:, None]) * 256 + columns), total)
        tl.store(c + rows * 256 + columns, total)

    tensors = torch.from_numpy(a), torch.from_numpy(b), torch.zeros(256, 256)
    taken = best_seconds(lambda: matmul[16, 16](*tensors), 1)
    assert (tensors[2].numpy() == expected).all()
    return taken


def large_matmul():
    path = CORPUS / "xegpu/WG/gemm_4kx4kx4k_f16_f16_f32.mlir"
    if not path.exists():
        return
    program, options = wb.load(path), {"entry": "test_kernel", "grid": (16, 16, 1)}
    wide = RANDOM.integers(-4, 4, (2, 4096, 4096), np.int8).astype(np.float32)
    args = (*wide.astype(np.float16), np.zeros((4096, 4096), np.float32))
    theirs = best_seconds(lambda: wide[0] @ wide[1], 2)
    ours = best_seconds(lambda: program.run(*args, **options), 2)
    yield Figure("4k matmul, workgroup level", ours, "NumPy in f32", theirs, 5)
    run = program.run(*args, **options)
    assert not run.faults and (run.args[2] == wide[0] @ wide[1]).all()
    tracemalloc.start()
    program.run(*args, **options)
    peak, buffers = tracemalloc.get_traced_memory()[1], sum(arg.nbytes for arg in args)
    tracemalloc.stop()
    yield Figure(
        "4k matmul, memory", (peak + buffers) / 2**20, "its buffers", buffers / 2**20, 4, "MiB"
    )


def seconds(program, *args, **options):
    return best_seconds(lambda: program.run(*args, **options))
