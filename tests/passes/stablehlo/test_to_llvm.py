"""One pipeline from StableHLO through linalg to LLVM."""

import numpy as np
import pytest

import workbench as wb
from tests.stablehlo_programs import TO_LLVM, random_chain
from tests.support import CORPUS


@pytest.mark.parametrize("seed", range(8))
def test_gathers_and_scatters_with_any_dimension_numbers(seed):
    kernel = random_chain(seed, portable=False)
    trace = wb.load(kernel.text).lower(TO_LLVM)
    assert trace.failure is None
    assert {op.name.partition(".")[0] for op in trace[-1].module.walk()} == {"builtin", "llvm"}
    kernel.assert_runs(trace[1])
    kernel.assert_runs(trace[-1], "cpu")


def test_check_follows_the_masked_form_all_the_way():
    pipeline = f"fold-constant-indices,gather-scatter-constant-forward,{TO_LLVM}"
    assert wb.example("scratch-chain").lower(pipeline).check(on="cpu").verdict == "same"


@pytest.mark.parametrize(
    "pattern", ["sort_u*", "random_split*", "scatter_max_uint8_1_50*", "argmax_bool*"]
)
def test_sorts_loops_and_unsigned_types(pattern):
    if not (paths := sorted(CORPUS.glob(f"stablehlo/{pattern}"))):
        pytest.skip("needs the corpus")
    trace = wb.load(paths[0]).lower(TO_LLVM)
    (expected,) = trace[0].run(entry="expected").results
    np.testing.assert_array_equal(trace[-1].run(on="cpu").results[0], expected, strict=True)


@pytest.mark.parametrize(("index", "expected"), [(0, 3), (1, -3), (2, 9), (-1, 9), (7, 9)])
def test_a_case_takes_its_last_branch_when_out_of_range(index, expected):
    text = """func.func @main(%i: tensor<i32>, %x: tensor<f32>) -> tensor<f32> {
      %r = "stablehlo.case"(%i) ({ stablehlo.return %x : tensor<f32> }, {
        %n = stablehlo.negate %x : tensor<f32>
        stablehlo.return %n : tensor<f32> }, {
        %s = chlo.square %x : tensor<f32> -> tensor<f32>
        stablehlo.return %s : tensor<f32> }) : (tensor<i32>) -> tensor<f32>
      return %r : tensor<f32>
    }"""
    for stage in wb.load(text).lower("stablehlo-legalize-to-linalg"):
        assert stage.run(index, 3.0).results[0] == expected


def test_an_op_with_no_lowering_is_named():
    text = """func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
      %r = stablehlo.cholesky %x : tensor<2x2xf32>
      return %r : tensor<2x2xf32>
    }"""
    failure = wb.load(text).lower("stablehlo-legalize-to-linalg").failure
    assert (failure.line, "stablehlo.cholesky has no lowering" in failure.message) == (2, True)


def test_a_sort_carries_an_operand_that_its_comparator_ignores():
    text = """func.func @main(%x: tensor<5xf32>) -> tensor<5xi32> {
      %i = stablehlo.iota dim = 0 : tensor<5xi32>
      %r:2 = "stablehlo.sort"(%x, %i) ({
      ^bb0(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<i32>, %d: tensor<i32>):
        %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %less : tensor<i1>
      }) {dimension = 0} : (tensor<5xf32>, tensor<5xi32>) -> (tensor<5xf32>, tensor<5xi32>)
      return %r#1 : tensor<5xi32>
    }"""
    keys = np.array([3, 1, 3, -2, 0], "f")
    (order,) = wb.load(text).lower("stablehlo-legalize-to-linalg")[1].run(keys).results
    np.testing.assert_array_equal(order, np.argsort(keys, kind="stable"))
