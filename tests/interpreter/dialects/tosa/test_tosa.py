"""TOSA against what its reference model gave, and against the specification's REQUIRE lines."""

import numpy as np
import pytest

from tests.interpreter.dialects.tosa.cases import CASES, FLOATS, Case, Operand, constant, epsilon
from tests.interpreter.dialects.tosa.record import RECORDED
from tests.interpreter.kernels import run

_SUMS = ("conv", "matmul", "fft", "avg_pool", "reduce_sum", "resize")


@pytest.fixture(scope="module")
def recorded():
    return dict(np.load(RECORDED))


@pytest.mark.parametrize("name", CASES)
def test_each_op_gives_what_the_reference_model_gives(name, recorded):
    case = CASES[name]
    result = run(case.text(), *case.args)
    assert not result.faults and not result.undefined
    found, expected, element = np.array(result.results, float), recorded[name], case.results[0][1]
    if element not in FLOATS or case.op == "cast":
        return np.testing.assert_array_equal(found, expected)
    # The model rounds each step of a sum, and the interpreter only the last.
    unit = epsilon(element) * (4 if case.op == "pow" else 2)
    slack = unit * np.abs(expected).max() if any(word in name for word in _SUMS) else 0
    np.testing.assert_allclose(found, expected, rtol=unit, atol=slack)


def row(element, *values):
    return Operand(element, constant(element, *values).data)


def one(op, operands, result, **attributes):
    case = Case(op, operands, [result], attributes)
    return run(case.text(), *case.args)


_RESCALING = {"scale32": True, "rounding_mode": "SINGLE_ROUND", "per_channel": False}
_RESCALING |= {"input_unsigned": False, "output_unsigned": False}
_ZEROS = [constant("i32", 0)] * 2


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("add", [row("i32", 2**31 - 2, 2**31 - 1), row("i32", 1)], {}),
        ("sub", [row("i32", -(2**31)), row("i32", 0, 1)], {}),
        ("abs", [row("i32", 1 - 2**31, -(2**31))], {}),
        ("negate", [row("i32", 1 - 2**31, -(2**31)), *_ZEROS], {}),
        ("mul", [row("i32", 3, 4), row("i32", 2**30), constant("i8", 1)], {}),
        ("logical_left_shift", [row("i32", 1), row("i32", 31, 32)], {}),
        ("arithmetic_right_shift", [row("i32", 1), row("i32", 0, -1)], {"round": True}),
        ("cast", [row("f32", np.inf, np.nan)], {}),
        ("rescale", [row("i32", 511, 512), constant("i32", 1), constant("i8", 10), *_ZEROS], _RESCALING),
    ],
)  # fmt: skip
def test_an_element_that_breaks_a_requirement_is_poison(op, operands, attributes):
    result = one(op, operands, ((2,), "i32"), **attributes)
    assert not result.faults
    assert result.undefined["result", 0].tolist() == [False, True]


@pytest.mark.parametrize("divisor", [0, -1])
def test_a_bad_division_is_a_fault(divisor):
    (fault,) = one("intdiv", [row("i32", -(2**31)), row("i32", 1, divisor)], ((2,), "i32")).faults
    assert (fault.kind, fault.element) == ("undefined", (1,))


@pytest.mark.parametrize("index", [-1, 3])
def test_a_gather_may_not_leave_its_tensor(index):
    values, indices = np.zeros((1, 3, 2), "f4"), np.array([[0, index]], "i4")
    result = one("gather", [Operand("f32", values), Operand("i32", indices)], ((1, 2, 2), "f32"))
    assert [fault.kind for fault in result.faults] == ["out-of-bounds"]


def apply_scale_32(value, multiplier, shift, double_round):
    """The specification's helper, in Python's integers."""
    bias = 1 << (shift - 1)
    if double_round and shift > 31:
        bias += 1 << 30 if value >= 0 else -(1 << 30)
    return (value * multiplier + bias) >> shift


@pytest.mark.parametrize("mode", ["SINGLE_ROUND", "DOUBLE_ROUND"])
def test_apply_scale_bit_for_bit(mode):
    rng = np.random.default_rng(0)
    shifts = rng.integers(2, 63, 4000)
    halves = 1 << np.minimum(shifts - 1, 31)
    values, multipliers = rng.integers(-halves, halves), rng.integers(0, 2**31, shifts.size)
    multipliers[::2] = 2**30  # which makes ties
    wide, narrow = "vector<4000xi32>", "vector<4000xi8>"
    text = f"""func.func @main(%v: {wide}, %m: {wide}, %s: {narrow}) -> {wide} {{
      %r = tosa.apply_scale %v, %m, %s {{rounding_mode = {mode}}}
        : ({wide}, {wide}, {narrow}) -> {wide}
      return %r : {wide} }}"""
    numbers = [each.tolist() for each in (values, multipliers, shifts)]
    expected = [apply_scale_32(*each, mode[0] == "D") for each in zip(*numbers, strict=True)]
    result = run(text, *numbers)
    assert result.results[0].tolist() == expected and not result.undefined


def test_dynamic_sizes_broadcast_or_fault():
    text = """func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x3xf32>) -> tensor<*xf32> {
      %r = tosa.add %a, %b : (tensor<?x?xf32>, tensor<?x3xf32>) -> tensor<*xf32>
      return %r : tensor<*xf32> }"""
    a, b = np.arange(2, dtype="f4")[:, None], np.arange(3, dtype="f4")[None]
    np.testing.assert_array_equal(run(text, a, b).results[0], a + b)
    (fault,) = run(text, a.T, b).faults
    assert "sizes that do not fit: 1×2, 1×3" in fault.message


@pytest.mark.parametrize("start", [1, 6, 27])
def test_conditions_loops_and_variables(start):
    text = """tosa.variable @steps = dense<0> : T
    func.func @main(%start: T) -> T {
      %one = "tosa.const"() <{values = dense<1> : T}> : () -> T
      %end = tosa.while_loop (%n = %start) : (T) -> T {
        %more = tosa.greater %n, %one : (T, T) -> tensor<i1>
        tosa.yield %more : tensor<i1>
      } do {
      ^body(%n: T):
        %before = tosa.variable_read @steps : T
        %after = tosa.add %before, %one : (T, T) -> T
        tosa.variable_write @steps, %after : T
        %low = tosa.bitwise_and %n, %one : (T, T) -> T
        %is_odd = tosa.cast %low : (T) -> tensor<i1>
        %next = tosa.cond_if %is_odd : tensor<i1> -> T {
          %twice = tosa.add %n, %n : (T, T) -> T
          %thrice = tosa.add %twice, %n : (T, T) -> T
          %up = tosa.add %thrice, %one : (T, T) -> T
          tosa.yield %up : T
        } else {
          %half = tosa.logical_right_shift %n, %one : (T, T) -> T
          tosa.yield %half : T
        }
        tosa.yield %next : T
      }
      %steps = tosa.variable_read @steps : T
      return %steps : T
    }""".replace("T", "tensor<i32>")
    steps, number = 0, start
    while number > 1:
        steps, number = steps + 1, 3 * number + 1 if number % 2 else number // 2
    assert run(text, start).results == [steps]
