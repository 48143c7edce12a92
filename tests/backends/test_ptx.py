import re

import pytest

import workbench as wb
from tests.backends.devices import ptxas
from tests.backends.programs import PROGRAMS, tiled_gemm
from tests.support import CASES
from workbench.backends.nvptx import assemble

LARGE_TILES = tiled_gemm(
    1024, 256, 32, [f"sg_layout = [8, 4], sg_data = [32, {n}]" for n in (32, 64, 64)]
)


def test_the_first_example_is_one_wide_load_and_store_for_each_thread():
    for name in "first_example", "first_example_scattered":
        ptx = PROGRAMS[name]().program().ptx()
        assert re.findall(r"\b(?:ld|st)\.(?:global|shared|local)\.\w+", ptx) == [
            "ld.global.v4",
            "st.global.v4",
        ]


def test_shared_memory_and_barriers_are_the_hardware_s():
    ptx = PROGRAMS["transpose_through_shared_memory"]().program().ptx(block=(4, 1, 1))
    assert {"st.shared", "ld.shared", "bar.sync"} <= set(re.findall(r"\w+\.\w+", ptx))


def test_large_tiles_become_loops(tmp_path):
    ptx = wb.load(LARGE_TILES).ptx(arch="sm_80")
    assert ".target sm_80" in ptx
    assert ptx.count("\n") < 2000
    assert "Compiling entry function" in ptxas(ptx, tmp_path, "sm_80")


def test_the_text_is_the_same_each_time():
    assert wb.load(LARGE_TILES).ptx() == wb.load(LARGE_TILES + "\n").ptx()


def test_shared_memory_beyond_the_static_limit_is_dynamic(tmp_path):
    ptx = PROGRAMS["more_than_48_kb_of_shared_memory"]().program().ptx(block=(48, 1, 1))
    assert ".extern .shared" in ptx
    ptxas(ptx, tmp_path)


@pytest.mark.parametrize(
    "name", ["atomics_on_i32", "atomics_on_i64", "atomic_sum_of_f16", "atomic_sum_of_f64"]
)
def test_atomics_are_the_hardware_s(name):
    ptx = PROGRAMS[name]().program().ptx()
    assert re.search(r"\b(atom|red)\.[\w.]*add", ptx) and ".cas" not in ptx


def test_no_access_assumes_more_alignment_than_the_ir_gives():
    ptx = PROGRAMS["unaligned_accesses"]().program().ptx()
    accesses = re.findall(r"(?:ld|st)\.global\.[busf](\d+)\s[^;]*\+(\d+)\]", ptx)
    assert ("8", "1") in accesses
    assert [(bits, offset) for bits, offset in accesses if 8 * int(offset) % int(bits)] == []


def test_a_named_barrier_may_be_reached_in_two_branches_of_a_warp(tmp_path):
    ptx = wb.load(CASES / "faults" / "nbarrier-two-branches.mlir").ptx()
    assert set(re.findall(r"\bbar\w*\.sync[\w.]*", ptx)) == {"barrier.sync"}
    ptxas(ptx, tmp_path)


def test_a_build_without_libdevice_refuses_math_functions():
    device = """llvm.func @__nv_absentf(f32) -> f32
    llvm.func @k(%p: !llvm.ptr, %x: f32) attributes {nvvm.kernel} {
      %y = llvm.call @__nv_absentf(%x) : (f32) -> f32
      llvm.store %y, %p : f32, !llvm.ptr
      llvm.return
    }"""
    with pytest.raises(wb.WorkbenchError, match="needs __nv_absentf from NVIDIA's libdevice"):
        assemble(device, "sm_90")
