"""Gather and scatter against the specification's formulas, and ops that JAX seldom emits."""

import numpy as np
import pytest

import workbench as wb
from tests.stablehlo_programs import Indexing, Kernel, tensor
from workbench.runs.request import Unsupported

_NAMES = {"float32": "f32", "int32": "i32", "int8": "i8", "bool": "i1", "complex64": "complex<f32>"}


def run(body, results, *args, rest="", **options):
    """The arguments are %a, %b, ...; `body` ends by defining %r."""
    parameters = ", ".join(
        f"%{'abcde'[k]}: {tensor(a.shape, _NAMES[a.dtype.name])}" for k, a in enumerate(args)
    )
    returned = ", ".join(f"%r#{k}" for k in range(results.count("tensor")))
    text = f"func.func @main({parameters}) -> ({results}) {{\n{body}\nreturn {returned} : {results}\n}}\n{rest}"
    return wb.load(text).run(*args, **options)


def floats(*shape):
    return np.random.default_rng(len(shape)).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("seed", range(8))
def test_gather_and_scatter_with_any_dimension_numbers(seed):
    random, kernel, results = np.random.default_rng(seed), Kernel(), []
    for combiner in [None, "add", "subtract", "maximum"] * 4:
        shape = tuple(random.integers(1, 5, random.integers(1, 5)).tolist())
        operand = kernel.argument(shape)
        results.append(kernel.gather(operand, Indexing.random(random, shape)))
        results.append(kernel.scatter(operand, Indexing.random(random, shape), None, combiner))
    kernel.returning(*results).assert_runs(wb.load(kernel.text))


def test_the_largest_indices_do_not_wrap_round():
    kernel = Kernel()
    for index_type, dtype in (("i64", np.int64), ("ui64", np.uint64)):
        far = np.array([[np.iinfo(dtype).max], [1]], dtype)
        at = Indexing((5,), far, [0], [], [2], [1], vector_dim=1, index_type=index_type)
        operand = kernel.argument((5,))
        kernel.returning(kernel.gather(operand, at), kernel.scatter(operand, at))
        kernel.assert_runs(wb.load(kernel.text))


def test_a_scatter_of_two_tensors_into_a_wider_type():
    result = run(
        """%at = stablehlo.constant dense<[[1], [1], [7]]> : tensor<3x1xi32>
        %r:2 = "stablehlo.scatter"(%a, %b, %at, %a, %b) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
        ^bb0(%p: tensor<i32>, %q: tensor<f32>, %s: tensor<i32>, %t: tensor<f32>):
          %sum = stablehlo.add %p, %s : tensor<i32>
          stablehlo.return %sum, %t : tensor<i32>, tensor<f32>
        }) : (tensor<3xi8>, tensor<3xf32>, tensor<3x1xi32>, tensor<3xi8>, tensor<3xf32>) -> (tensor<3xi32>, tensor<3xf32>)""",
        "tensor<3xi32>, tensor<3xf32>",
        np.int8([100, 101, 3]),
        np.float32([1, 2, 3]),
    )
    assert [x.tolist() for x in result.results] == [[100, 302, 3], [1, 2, 3]]


def test_a_region_that_is_not_elementwise_runs_element_by_element():
    result = run(
        """%r = "stablehlo.map"(%a) <{dimensions = array<i64: 0>}> ({
        ^bb0(%k: tensor<i32>):
          %one = stablehlo.dynamic_slice %b, %k, sizes = [1] : (tensor<4xf32>, tensor<i32>) -> tensor<1xf32>
          %x = stablehlo.reshape %one : (tensor<1xf32>) -> tensor<f32>
          stablehlo.return %x : tensor<f32>
        }) : (tensor<3xi32>) -> tensor<3xf32>""",
        "tensor<3xf32>",
        np.int32([2, 9, 0]),
        np.float32([5, 6, 7, 8]),
    )
    assert result.results[0].tolist() == [7, 8, 5]


@pytest.mark.parametrize("left", [True, False])
@pytest.mark.parametrize("how", ["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"])
def test_triangular_solve(left, how):
    a = (floats(2, 3, 3) + 1j * floats(2, 3, 3).mT + 4 * np.eye(3)).astype(np.complex64)
    b, type_ = a[::-1].copy(), "tensor<2x3x3xcomplex<f32>>"
    (x,) = run(
        f'%r = "stablehlo.triangular_solve"(%a, %b) <{{left_side = {str(left).lower()}, lower = true, unit_diagonal = false, transpose_a = #stablehlo<transpose {how}>}}> : ({type_}, {type_}) -> {type_}',
        type_,
        a,
        b,
    ).results
    used = {
        "NO_TRANSPOSE": np.tril(a),
        "TRANSPOSE": np.tril(a).mT,
        "ADJOINT": np.tril(a).mT.conj(),
    }[how]
    np.testing.assert_allclose(used @ x if left else x @ used, b, atol=1e-5)


@pytest.mark.parametrize(
    ("body", "results"),
    [
        (
            '%r = "stablehlo.batch_norm_inference"(%a, %b, %b, %b, %b) <{epsilon = 0.1 : f32, feature_index = 1 : i64}> : (M, V, V, V, V) -> M',
            "M",
        ),
        (
            '%r:3 = "stablehlo.batch_norm_training"(%a, %b, %b) <{epsilon = 0.1 : f32, feature_index = 0 : i64}> : (M, V, V) -> (M, V, V)',
            "M, V, V",
        ),
        (
            '%s = stablehlo.sine %a : M\n%r:3 = "stablehlo.batch_norm_grad"(%a, %b, %b, %b, %s) <{epsilon = 0.1 : f32, feature_index = 1 : i64}> : (M, V, V, V, M) -> (M, V, V)',
            "M, V, V",
        ),
        ("%r = stablehlo.cholesky %a, lower = true : M", "M"),
        ("%r = stablehlo.dot %a, %b : (M, V) -> V", "V"),
        ("%r = stablehlo.broadcast %b, sizes = [3] : (V) -> M", "M"),
        (
            "%t = stablehlo.tuple %a, %b : tuple<M, V>\n%r = stablehlo.get_tuple_element %t[1] : (tuple<M, V>) -> V",
            "V",
        ),
    ],
)
def test_rare_ops_agree_with_xla(body, results):
    a = floats(3, 3) @ floats(3, 3).T + np.eye(3, dtype=np.float32)
    body, results = (
        x.replace("M", "tensor<3x3xf32>").replace("V", "tensor<3xf32>") for x in (body, results)
    )
    ours, theirs = (
        run(body, results, a, abs(floats(3)), on=on).results for on in ("interpreter", "cpu")
    )
    for x, y in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(x, y, 1e-5, 1e-5)


def test_a_composite_runs_its_decomposition():
    rest = "func.func private @twice(%x: tensor<2xf32>) -> tensor<2xf32> { %y = stablehlo.add %x, %x : tensor<2xf32>\nreturn %y : tensor<2xf32> }"
    body = '%r = stablehlo.composite "my.twice" %a {decomposition = @twice} : (tensor<2xf32>) -> tensor<2xf32>'
    assert run(body, "tensor<2xf32>", np.float32([1, 2]), rest=rest).results[0].tolist() == [2, 4]


def test_a_custom_call_is_an_external():
    call = (
        "%r = stablehlo.custom_call @mine(%a) : (tensor<2xf32>) -> tensor<2xf32>",
        "tensor<2xf32>",
        np.float32([1, 2]),
    )
    assert run(*call, externals={"mine": lambda x: x * 3}).results[0].tolist() == [3, 6]
    with pytest.raises(Unsupported, match=r"line 3: .*@mine is a custom call"):
        run(*call)


@pytest.mark.parametrize("on", ["interpreter", "cpu"])
@pytest.mark.parametrize(
    ("check", "ulps", "fails"),
    [("eq", 0, False), ("eq", 1, True), ("close", 3, False), ("close", 4, True)],
)
def test_a_failed_check_is_an_assertion_fault(on, check, ulps, fails):
    a = np.float32([1, -2])
    body = f"stablehlo.custom_call @check.expect_{check}(%a, %b) {{has_side_effect = true}} : (tensor<2xf32>, tensor<2xf32>) -> ()\n%r = stablehlo.negate %a : tensor<2xf32>"
    faults = run(
        body, "tensor<2xf32>", a, (a.view(np.int32) + np.int32([0, ulps])).view(np.float32), on=on
    ).faults
    assert [(fault.kind, fault.line) for fault in faults] == [("assertion", 3)] * fails
