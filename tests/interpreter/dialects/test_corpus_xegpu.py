"""Other people's XeGPU programs pass their own CHECK lines. The 4k ones are in the benchmark."""

import subprocess

import pytest

import workbench as wb
from tests.interpreter.kernels import run
from tests.support import CORPUS
from workbench.ir.bindings import installed_file

PROGRAMS = [path for path in sorted(CORPUS.glob("xegpu/**/*.mlir")) if "4kx4kx4k" not in path.name]

# These print, or accumulate into, a `gpu.alloc` buffer that they never filled. They count on the
# driver handing out zeros. They pass their CHECK lines, and rightly get an `uninitialized` fault.
COUNT_ON_ZEROS = {
    "gemm_1024x1016x1016_f16_f16_f32",
    "gemm_1024x1024xbf16",
    "gemm_1024x1024xf16",
    "gemm_1024x1024xf16.using.updateoffset",
    "gemm_with_extract_e2e",
    "load1d-f32",
    "load2d-ugm-f32",
    "loadstore_scatter_chunk_size_1_non_contig_offsets",
    "loadstore_scatter_chunk_size_1_update_offset",
    "loadstore_scatter_chunk_size_2",
    "preop_dpas",
    "store_load_slm_chunk_8_f32_mask",
    "vector_broadcast_2",
}


def check_output(path, output):
    command = [installed_file("llvm", "bin/FileCheck"), path]
    checked = subprocess.run(command, input=output, text=True, capture_output=True, check=False)
    assert checked.returncode == 0, checked.stderr[:2000]


pytestmark = pytest.mark.fast_paths_only


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_it_prints_what_it_expects(path):
    result = run(wb.load(path))
    kinds = {fault.kind for fault in result.faults}
    assert kinds == ({"uninitialized"} if path.stem in COUNT_ON_ZEROS else set()), result.faults
    check_output(path, result.output)
