"""An op's result and faults do not depend on how large its operands are."""

from fractions import Fraction

import numpy as np
import pytest

from tests.interpreter.kernels import generic, host, only_fault, run, type_of

SHAPES = [(1031, 1021), (3, 5)]


def whole_numbers(shape, seed=0):
    """Sums of these are exact in any order."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_body_sees_transposed_and_broadcast_inputs_and_its_indices(shape):
    a, b, out = whole_numbers(shape[::-1]), whole_numbers(shape[1:], 1), whole_numbers(shape, 2)
    body = """%i = linalg.index 0 : index
      %j = linalg.index 1 : index
      %d = arith.subi %i, %j : index
      %n = arith.index_cast %d : index to i32
      %f = arith.sitofp %n : i32 to f32
      %p = arith.mulf %x0, %x1 : f32
      %q = arith.addf %p, %x2 : f32
      %y = arith.addf %q, %f : f32"""
    wanted = a.T * b + out + np.subtract.outer(*map(np.arange, shape))
    before = [each.copy() for each in (a, b, out)]
    done = run(generic("ji,j,ij", body, a, b, out), a, b, out)
    for each in (a, b, out):
        each[...] = 9
    np.testing.assert_array_equal(done.results[0], wanted)
    assert all(map(np.array_equal, done.args, before))


def vector_op(op, a):
    type_ = type_of(a, "vector")
    return host(f"%a: {type_}, %b: {type_}", f"%r = {op} : {type_}\nreturn %r : {type_}", type_)


def test_the_fault_is_that_of_the_first_element():
    a, b = np.ones((2, 1031, 1021), np.int32)
    b[700, 3] = b[900:] = 0
    fault, _ = only_fault(vector_op("arith.divsi %a, %b", a), a, b)
    assert (fault.kind, fault.element) == ("undefined", (700, 3))


def test_poison_is_marked_where_it_arises():
    a, b = np.ones((2, 1031, 1021), np.int32)
    b[5, 3] = b[900, 1] = 32
    body = "%s = arith.shli %x0, %x1 : i32\n%y = arith.addi %s, %x0 : i32"
    for done in (
        run(vector_op("arith.shli %a, %b", a), a, b),
        run(generic("ij,ij,ij", body, a, b, a), a, b, a),
    ):
        assert np.argwhere(done.undefined["result", 0]).tolist() == [[5, 3], [900, 1]]


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("function", ["exp", "tanh", "sin"])
def test_a_function_is_rounded_from_f64_at_any_length(function, dtype):
    for size in (7, 2**18):
        a = np.random.default_rng(0).uniform(-8, 8, size).astype(dtype)
        (got,) = run(vector_op(f"math.{function} %a", a), a, a).results
        np.testing.assert_array_equal(got, getattr(np, function)(a.astype(float)).astype(dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1029, 2**17 + 3])
def test_fma_of_many_gives_the_error_of_each_product(dtype, size):
    a, b = np.random.default_rng(0).uniform(1, 2, (2, size)).astype(dtype)
    type_ = type_of(a, "vector")
    op = f"arith.mulf %a, %b : {type_}\n%n = arith.negf %r : {type_}\n%e = vector.fma %a, %b, %n"
    (got,) = run(vector_op(op, a).replace("return %r", "return %e"), a, b).results
    for at in (*range(0, size, size // 500), *range(-40, 0)):
        x, y, rounded = (Fraction(float(each)) for each in (a[at], b[at], a[at] * b[at]))
        assert got[at] == float(x * y - rounded)
