"""`check` on MLIR's TOSA passes: the right ones pass, and the known miscompiles are named."""

import pytest

import workbench as wb
from tests.interpreter.dialects.tosa.cases import CASES

LOWERING = (
    "func.func(tosa-optional-decompositions,tosa-to-scf,tosa-to-linalg-named,tosa-to-linalg,"
    "tosa-to-tensor,tosa-to-arith{include-apply-rescale=true})"
)
FIRST_OF_EACH_OP = {case.op: name for name, case in reversed(CASES.items())}
MISCOMPILED = {
    "reduce_max-f32-f32-0": "tosa-to-linalg",  # starts from the least finite number
    "reduce_min-f32-f32-0": "tosa-to-linalg",
    "max_pool2d-f32-f32-0": "tosa-to-linalg-named",
    "resize-i8-i32-0": "tosa-to-linalg",  # rounds a negative position toward zero
}


def checked(name, *args, **options):
    return wb.load(CASES[name].text()).lower(LOWERING).check(*args, **options)


@pytest.mark.parametrize("name", sorted({*FIRST_OF_EACH_OP.values()} - {*MISCOMPILED}))
def test_the_lowering_of_each_op_is_right(name):
    assert checked(name, *CASES[name].args).verdict == "same"


@pytest.mark.parametrize("name", MISCOMPILED)
def test_a_wrong_lowering_is_named(name):
    report = checked(name, *CASES[name].args)
    assert str(report).startswith(f"differs: {MISCOMPILED[name]} (")


def test_a_folded_product_of_bytes_loses_its_high_bits():
    text = """func.func @main() -> tensor<1xi32> {
      %a = "tosa.const"() <{values = dense<100> : tensor<1xi8>}> : () -> tensor<1xi8>
      %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
      %r = tosa.mul %a, %a, %shift : (tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1xi32>
      return %r : tensor<1xi32> }"""
    trace = wb.load(text).lower("canonicalize")
    assert trace[0].run().results[0] == 10000
    assert trace.check().verdict == "differs"


@pytest.mark.parametrize("name", ["conv3d-f32-f32-0", "rfft2d-f32-f32-0", "resize-f16-f16-2"])
def test_the_search_does_not_blame_what_the_specification_allows(name):
    assert checked(name).verdict == "same"
