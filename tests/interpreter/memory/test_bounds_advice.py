"""An access out of bounds blames the grid only if a smaller grid would leave no work undone."""

import numpy as np
import pytest

import workbench as wb

GUARD = "Check the index, and the guard or mask"
KERNEL = """gpu.module @kernels {{
  gpu.func @k(%data: memref<{size}xf32>) workgroup(%slm: memref<4xf32, 3>) kernel {{
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %size = arith.constant {size} : index
    %one = arith.constant 1.0 : f32
    %ones = arith.constant dense<1.0> : vector<4xf32>
    %i = gpu.global_id x
    %group = gpu.block_id x
    %first = arith.muli %group, %c4 : index
    {body}
    gpu.return
  }}
}}"""
STORE = "memref.store %one, %data[{at}] : memref<SIZExf32>"
# In each, workgroup g writes elements 4g to 4g + 3: the threads in it, and the body.
FOUR_EACH = {
    "threads": (4, STORE.format(at="%i")),
    "a wrong guard": (
        4,
        f"%ok = arith.cmpi ule, %i, %size : index\n scf.if %ok {{ {STORE.format(at='%i')} }}",
    ),
    "a loop": (
        1,
        "scf.for %j = %c0 to %c4 step %c1 { %at = arith.addi %first, %j : index\n"
        f"{STORE.format(at='%at')} }}",
    ),
    "an unrolled loop": (
        1,
        "\n".join(
            f"%j{j} = arith.constant {j} : index\n %at{j} = arith.addi %first, %j{j} : index\n"
            + STORE.format(at=f"%at{j}")
            for j in range(4)
        ),
    ),
    "a vector": (1, "vector.store %ones, %data[%first] : memref<SIZExf32>, vector<4xf32>"),
    "a scattered store": (
        1,
        """%step = vector.step : vector<4xindex>
        %base = vector.broadcast %first : index to vector<4xindex>
        %at = arith.addi %base, %step : vector<4xindex>
        %all = arith.constant dense<true> : vector<4xi1>
        xegpu.store %ones, %data[%at], %all
          : vector<4xf32>, memref<SIZExf32>, vector<4xindex>, vector<4xi1>""",
    ),
}


def message(threads, body, size, workgroups):
    program = wb.load(KERNEL.format(size=size, body=body.replace("SIZE", str(size))))
    launch = {"grid": (workgroups, 1, 1), "block": (threads, 1, 1)}
    fault = program.run(np.zeros(size, np.float32), **launch).faults[-1]
    assert fault.kind == "out-of-bounds"
    return fault.message


@pytest.mark.parametrize("kind", FOUR_EACH)
@pytest.mark.parametrize("size", [3, 8, 9, 11, 12])
def test_the_grid_is_blamed_only_for_a_workgroup_that_has_no_element(kind, size):
    said = message(*FOUR_EACH[kind], size, workgroups=size // 4 + 1)
    if size % 4:
        assert GUARD in said
    else:
        assert f"{size // 4} workgroups along x stay in bounds" in said


def test_a_second_sweep_over_the_buffer_is_not_the_grids_fault():
    body = f"""%c12 = arith.constant 12 : index
    %c24 = arith.constant 24 : index
    scf.for %at = %i to %c24 step %c12 {{ {STORE.format(at="%at")} }}"""
    assert GUARD in message(4, body, 16, workgroups=3)


@pytest.mark.parametrize("predicate", ["eq", "uge", "ugt"])
@pytest.mark.parametrize("size", [8, 10])
def test_a_guard_that_lets_in_only_spare_threads_is_not_the_grids_fault(predicate, size):
    body = FOUR_EACH["a wrong guard"][1].replace("ule", predicate)
    assert GUARD in message(4, body, size, workgroups=3)


def test_shared_memory_does_not_grow_with_the_grid():
    assert GUARD in message(4, "memref.store %one, %slm[%i] : memref<4xf32, 3>", 8, workgroups=2)
