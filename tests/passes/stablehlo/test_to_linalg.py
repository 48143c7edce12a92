"""`stablehlo-legalize-to-linalg` against XLA: every op, on every element type, at its edges."""

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.passes.stablehlo import edge_programs
from tests.passes.stablehlo.edge_programs import Case, combiner, module_of

PASS = "stablehlo-legalize-to-linalg"


def lowered_results(text, args, pipeline=PASS):
    trace = wb.load(text).lower(pipeline)
    assert trace.failure is None
    run = trace[1].run(*args)
    assert (run.faults, run.undefined) == ([], {})
    return run.results


def assert_equal_but_for_rounding(found, wanted, case):
    found = np.asarray(found).view(wanted.dtype)
    if wanted.dtype.kind in "iub":
        return np.testing.assert_array_equal(found, wanted, str(case))
    info, wide = ml_dtypes.finfo(wanted.dtype), complex if wanted.dtype.kind == "c" else float
    ulps, flushed = {1: 1, 2: 4}.get(wanted.itemsize, 16), float(info.smallest_normal)
    np.testing.assert_allclose(
        found.astype(wide), wanted.astype(wide), ulps * float(info.eps), flushed, err_msg=str(case)
    )


@pytest.mark.parametrize("element", edge_programs.TYPES)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_every_op_gives_what_xla_gives(element):
    cases = [case for kind in edge_programs.KINDS for case in kind(element)]
    text, args = module_of(cases)
    wanted = wb.load(text).run(*args, on="cpu").results
    pipelines = [PASS] + [f"{PASS}{{enable-primitive-ops}}"] * (element in ("i1", "i8"))
    for pipeline in pipelines:
        for row in zip(lowered_results(text, args, pipeline), wanted, cases, strict=True):
            assert_equal_but_for_rounding(*row)


def test_a_reduction_sums_in_the_wider_type_of_its_body():
    terms = np.array([200, 255, 3], np.uint8)
    tail = f"({combiner('add', 'ui32')}) {{dimensions = array<i64: 0>}}"
    case = Case("reduce", [terms, np.zeros((), np.uint8)], "ui32", (), tail)
    assert lowered_results(*module_of([case])) == [terms.sum(dtype=np.uint32)]


def test_a_product_into_a_narrower_float_rounds_only_its_sum():
    left, right = np.array([[1 + 2**-12, -1]], "f"), np.array([[1], [1]], "f")
    (found,) = lowered_results(*module_of([Case("dot", [left, right], "f16", (1, 1))]))
    assert found == (left @ right).astype(np.float16) != 0


def test_narrow_integers_saturate_and_a_long_iota_does_not_wrap():
    numbers = np.array([-9, -8, 7.9, 16, np.nan], "f")
    cases = [
        Case("convert", [numbers], "i4"),
        Case("iota", [], "f16", (40000,), "{iota_dimension = 0}"),
    ]
    narrow, counted = lowered_results(*module_of(cases))
    assert narrow.tolist() == [-8, -8, 7, 7, 0]
    np.testing.assert_array_equal(counted, np.arange(40000).astype(np.float16))
