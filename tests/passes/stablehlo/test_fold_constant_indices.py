import numpy as np
import pytest

import workbench as wb

A, B = np.int8([[-128, 7, -7], [100, 0, 5]]), np.int8([[-1, 2, 2], [3, 5, 7]])
T = "tensor<2x3xi8>"


def folded(body, result=T, rest=""):
    constants = "\n".join(
        f"%{name} = stablehlo.constant dense<{x.tolist()}> : {T}"
        for name, x in (("a", A), ("b", B))
    )
    text = f"func.func @main() -> {result} {{\n{constants}\n%one = stablehlo.constant dense<1> : tensor<i8>\n{body}\nreturn %r : {result}\n}}\n{rest}"
    trace = wb.load(text).lower("fold-constant-indices,fold-constant-indices")
    assert trace.failure is None
    assert not trace[2].changed
    return trace[1]


def names_in_main(program):
    return [op.name.partition(".")[2] for op in next(program.module.children()).children()]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"%r = stablehlo.add %a, %a : {T}", A + A),
        (f"%r = stablehlo.or %a, %b : {T}", A | B),
        (f"%r = stablehlo.divide %a, %b : {T}", [[-128, 3, -3], [33, 0, 0]]),
        (f"%r = stablehlo.remainder %a, %b : {T}", [[0, 1, -1], [1, 0, 5]]),
        (
            f"%r = stablehlo.clamp %one, %a, %b : (tensor<i8>, {T}, {T}) -> {T}",
            np.minimum(np.maximum(A, 1), B),
        ),
        (
            f"%by = stablehlo.iota dim = 1 : {T}\n%r = stablehlo.shift_right_logical %a, %by : {T}",
            [[-128, 3, 62], [100, 0, 1]],
        ),
        (
            f"%less = stablehlo.compare LT, %a, %b : ({T}, {T}) -> tensor<2x3xi1>\n%r = stablehlo.select %less, %a, %b : tensor<2x3xi1>, {T}",
            np.minimum(A, B),
        ),
        (
            f"%r = stablehlo.pad %a, %one, low = [1, -1], high = [-1, -1], interior = [0, 1] : ({T}, tensor<i8>) -> {T}",
            [[1, 1, 1], [1, 7, 1]],
        ),
        (
            f"%t = stablehlo.transpose %a, dims = [1, 0] : ({T}) -> tensor<3x2xi8>\n%s = stablehlo.reshape %t : (tensor<3x2xi8>) -> {T}\n%r = stablehlo.reverse %s, dims = [1] : {T}",
            A.T.reshape(2, 3)[:, ::-1],
        ),
        (
            f"%t = stablehlo.concatenate %a, %b, dim = 1 : ({T}, {T}) -> tensor<2x6xi8>\n%r = stablehlo.slice %t [0:2, 1:6:2] : (tensor<2x6xi8>) -> {T}",
            np.hstack([A, B])[:, 1::2],
        ),
    ],
)
def test_arithmetic_becomes_a_constant(body, expected):
    result = folded(body)
    assert set(names_in_main(result)) == {"constant", "return"}
    np.testing.assert_array_equal(result.run().results[0], expected)


def test_a_call_on_constants_is_folded():
    rest = f"func.func private @f(%x: {T}) -> {T} {{ %y = stablehlo.negate %x : {T}\nreturn %y : {T} }}"
    result = folded(f"%r = call @f(%b) : ({T}) -> {T}", rest=rest)
    assert "call" not in names_in_main(result)
    np.testing.assert_array_equal(result.run().results[0], -B)


def test_division_by_zero_is_left_to_the_back_end():
    assert "divide" in names_in_main(folded(f"%r = stablehlo.divide %b, %a : {T}"))


def test_a_large_table_is_written_as_a_broadcast_or_not_at_all():
    big = "tensor<2000x2x3xi8>"
    spread = f"%x = stablehlo.broadcast_in_dim %a, dims = [1, 2] : ({T}) -> {big}\n%i = stablehlo.iota dim = 0 : {big}\n"
    repeated = folded(f"{spread}%r = stablehlo.multiply %x, %x : {big}", big)
    assert "multiply" not in names_in_main(repeated)
    assert len(repeated.text) < 1000
    np.testing.assert_array_equal(repeated.run().results[0], np.broadcast_to(A * A, (2000, 2, 3)))
    assert "add" in names_in_main(folded(f"{spread}%r = stablehlo.add %x, %i : {big}", big))


def test_what_only_turns_out_to_be_small_is_folded_in_the_same_round():
    big = "tensor<3000x3xi32>"
    body = f"%i = stablehlo.iota dim = 0 : {big}\n%j = stablehlo.iota dim = 1 : {big}\n%zero = stablehlo.subtract %i, %i : {big}\n%r = stablehlo.add %zero, %j : {big}"
    result = folded(body, big)
    assert "add" not in names_in_main(result)
    np.testing.assert_array_equal(result.run().results[0], np.indices((3000, 3))[1])
