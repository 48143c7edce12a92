import re

import workbench as wb
from tests.backends.devices import ptxas
from tests.backends.programs import PROGRAMS, tiled_gemm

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
    text = PROGRAMS["shared_memory_and_barrier"]().text.replace(
        "memref<48xf32, #", "memref<16384xf32, #"
    )
    ptx = wb.load(text).ptx(block=(48, 1, 1))
    assert ".extern .shared" in ptx
    ptxas(ptx, tmp_path)
