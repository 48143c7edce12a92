"""Compile times, the CPU back end beside upstream's own lowering, and GPU bandwidth."""

import subprocess
import time

import numpy as np

import workbench as wb
from tests.backends.programs import TO_LLVM, numbers, tiled_gemm
from tests.benchmarks.figures import Figure
from tests.gpu_proof.bandwidth import TARGET, WORKGROUP_BYTES, kernel_and_copy_seconds
from workbench.backends import nvptx
from workbench.backends.codegen.entry import lower
from workbench.backends.launcher.cuda import Device
from workbench.ir.bindings import installed_file
from workbench.runs.request import RunRequest

WORKGROUPS = 2**28 // WORKGROUP_BYTES
"""Of the first example, for 256 MiB of input."""
FORMS = {
    "vector": "cse",
    "workgroup-level XeGPU": "convert-vector-to-xegpu",
    "subgroup-level XeGPU": """convert-vector-to-xegpu,
      attach-xegpu-layouts{sg-layout=4,2,6,1 sg-data=1,1,1,32}, xegpu-wg-to-sg-distribute""",
}

CONTRACTION = """
#maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]
memref.global @a : memref<32x32xf32> = dense<1.0>
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = memref.get_global @a : memref<32x32xf32>
  %v = vector.transfer_read %m[%c0, %c0], %zero : memref<32x32xf32>, vector<32x32xf32>
  %r = vector.contract {indexing_maps = #maps, iterator_types = ["parallel", "parallel", "reduction"]} %v, %v, %v : vector<32x32xf32>, vector<32x32xf32> into vector<32x32xf32>
  vector.transfer_write %r, %m[%c0, %c0] : vector<32x32xf32>, memref<32x32xf32>
  return
}"""


def seconds_of(work):
    """Once only: a second run would find the code already compiled."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def with_mlir_runner(text):
    passes = [f"--{name}" for name in TO_LLVM.split(",")]
    lowered = subprocess.check_output(
        [installed_file("mlir", "bin/mlir-opt"), *passes], input=text.encode()
    )
    runner = [installed_file("mlir", "bin/mlir-runner"), "-O2", "--entry-point-result=void"]
    subprocess.run(runner, input=lowered, check=True)


def scaled_first_example(form, workgroups=WORKGROUPS):
    """Its PTX and launch."""
    text = wb.example("scattered-load").text.replace("32x2x192", f"{4 * workgroups}x2x192")
    text = text.replace("8x4x2", f"{workgroups}x4x2").replace("[8, 4,", f"[{workgroups}, 4,")
    trace = wb.load(text).lower(FORMS[form])
    assert trace.failure is None
    lowered = lower(trace[-1].stage, RunRequest(grid=(1, workgroups, 1)), "gpu", None)
    return nvptx.assemble(lowered.device, nvptx.OLDEST), lowered.only_launch


def measure():
    wb.example("scattered-load").run(on="cpu")  # starts the worker
    gemm = wb.load(
        tiled_gemm(
            1024, 256, 32, [f"sg_layout = [8, 4], sg_data = [32, {n}]" for n in (32, 64, 64)]
        )
    )
    args = (
        numbers(1024, 1024, dtype=np.float16),
        numbers(1024, 1024, dtype=np.float16),
        numbers(1024, 1024),
    )
    run = gemm.run(*args, grid=(4, 4, 1), on="cpu")
    yield Figure("Compile a gemm of 256×256 tiles for the CPU", run.compile_seconds, "limit", 5)
    yield Figure("Compile it to PTX", seconds_of(gemm.ptx), "limit", 5)
    ours = seconds_of(lambda: wb.load(CONTRACTION).run(on="cpu"))
    yield Figure(
        "Compile and run a 32×32 contraction",
        ours,
        "mlir-opt and mlir-runner",
        seconds_of(lambda: with_mlir_runner(CONTRACTION)),
    )
    try:
        name = nvptx.gpu_name()
    except nvptx.NoGpu:
        return
    for form in FORMS:
        kernel, copy = kernel_and_copy_seconds(Device(), *scaled_first_example(form))
        work = f"The first example ({form}) on 256 MiB, {name}"
        yield Figure(work, kernel, "device-to-device copy", copy, most=1 / TARGET)
