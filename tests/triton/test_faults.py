"""Mistakes in a kernel are faults, and what is not modelled is refused by name."""

import re

import numpy as np
import pytest
import triton
import triton.language as tl

import workbench as wb
from tests.triton.kernels import TARGETS, compiled, matmul, normal, vector_add
from tests.triton.more_kernels import described


@triton.jit
def unmasked_kernel(x, out, n):
    at = tl.program_id(0) * 128 + tl.arange(0, 128)
    values = tl.load(x + at)
    tl.store(out + at, values, mask=at < n)


@pytest.mark.parametrize("target", TARGETS)
def test_a_missing_mask_names_the_element_the_program_and_the_python(target):
    x = normal(300)
    trace = wb.triton(unmasked_kernel, x, np.zeros_like(x), 300, grid=3, target=target)
    for stage in (trace[0], trace[-1]):
        (fault,) = stage.run().faults
        assert (fault.kind, fault.workgroup) == ("out-of-bounds", (2, 0, 0))
        assert "element 300 of %x" in fault.message and "It has no mask" in fault.message
        assert fault.message.endswith("values = tl.load(x + at)")
    report = trace.check()
    assert report.verdict == "unknown" and "out-of-bounds" in report.summary


@triton.jit
def racing_kernel(x, total):
    before = tl.load(total)
    tl.store(total, before + tl.sum(tl.load(x + tl.program_id(0) * 32 + tl.arange(0, 32))))


def test_a_race_between_programs_names_both_lines_of_python():
    trace = wb.triton(racing_kernel, normal(64), np.zeros(1, np.float32), grid=2)
    fault = trace[-1].run().faults[0]
    assert fault.kind == "race"
    assert "before = tl.load(total)" in fault.message and "tl.store(total" in fault.message
    assert not trace[-1].run(grid=1).faults


@pytest.mark.parametrize(
    ("make", "target", "right", "wrong", "said"),
    [
        (matmul, "cuda:80", "num = 2", "num = 4", "before the wait for ttg.async_copy"),
        (matmul, "cuda:90", "pendings = 0", "pendings = 1", "before the wait for it"),
        (
            described,
            "cuda:90",
            r" *ttng\.wait_barrier .*\n",
            "",
            "before the wait for ttng.async_tma",
        ),
    ],
)
def test_a_wait_that_is_too_weak_is_a_race(make, target, right, wrong, said):
    case = make()
    text, count = re.subn(right, wrong, compiled(make, target)[-1].text)
    first = compiled(make, target)[0]
    fault = wb.Trace.of(first, wb.load(text))[1].run(grid=case.grid).faults[0]
    assert count and fault.kind == "race" and said in fault.message


def test_an_argument_that_breaks_its_promise_is_refused():
    x = normal(300)
    with pytest.raises(wb.WorkbenchError, match="compiled for multiples of 16"):
        vector_add(320).compile("cuda:80")[-1].run(x, x, x.copy(), 300)


@triton.jit
def assembly_kernel(x):
    value = tl.load(x + tl.arange(0, 32))
    tl.store(
        x,
        tl.sum(tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [value], tl.float32, True, 1)),
    )


SPECIALIZED = """module attributes {"ttg.num-warps" = 4 : i32} {
  tt.func public @kernel() {
    ttg.warp_specialize()
    default {
      ttg.warp_yield
    }
    partition0() num_warps(1) {
      ttg.warp_return
    } : () -> ()
    tt.return
  }
}"""


@pytest.mark.parametrize(
    ("feature", "make"),
    [
        ("inline assembly", lambda: wb.triton(assembly_kernel, normal(32))[0]),
        ("tensor memory", lambda: matmul(tile=(128, 128, 32)).compile("cuda:100")[-1]),
        ("warp specialization", lambda: wb.load(SPECIALIZED)),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(feature, make):
    with pytest.raises(wb.WorkbenchError, match=rf"line \d+: .*{feature} is not modelled"):
        make().run()


@triton.jit
def dividing_kernel(x, y, out, n):
    at = tl.arange(0, 8)
    dividend, divisor = tl.load(x + at, mask=at < n), tl.load(y + at, mask=at < n)
    tl.store(out + at, dividend // divisor + dividend % divisor, mask=at < n)


def test_a_division_by_zero_matters_only_where_it_is_stored():
    x, y = np.arange(10, 15, dtype=np.int32), np.arange(1, 6, dtype=np.int32)
    kernel = wb.triton(dividing_kernel, x, y, 0 * x, 5)[-1]
    run = kernel.run()
    assert not run.faults and not run.undefined and np.array_equal(run.args[2], x // y + x % y)
    assert "[undefined, 11, 6, 5, 5]" in repr(kernel.run(x, y - 1, 0 * x, 5))
