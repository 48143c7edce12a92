"""Ops on arrays that are large enough to be worked in pieces, on two cores."""

import threading
from fractions import Fraction

import numpy as np
import pytest

from tests.interpreter.kernels import generic, host, only_fault, run, type_of
from workbench.interpreter.pieces import Pieces

SHAPES = [(1031, 1021), (3, 350_003), (350_003, 3), (1, 2**20 + 1)]


def whole_numbers(shape, seed=0):
    """Sums of these are exact in any order."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(np.float32)


@pytest.mark.parametrize("shape", [*SHAPES, (2,) * 21, (7, 11, 13, 1051)])
def test_pieces_cover_each_element_once_and_come_back_in_order(shape):
    seen, pieces = np.zeros(shape, int), Pieces(shape, 4)

    def visit(piece):
        seen[piece] += 1
        return piece[-1].start

    starts = pieces.map(visit)
    assert (seen == 1).all() and len(starts) > 1 and starts == sorted(starts)


def test_an_interrupt_stops_both_cores():
    begun, caller = [], threading.get_ident()
    interrupted = threading.Event()

    def work(piece):
        begun.append(piece)
        if threading.get_ident() == caller:
            interrupted.set()
            raise KeyboardInterrupt
        interrupted.wait()
        threading.Event().wait(0.01)

    with pytest.raises(KeyboardInterrupt):
        Pieces((2**30,), 4).map(work)
    assert len(begun) < 1000  # of 8,000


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


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "loops", ["ij,j,i", "ij,i,j", "i,ij,j", "ij,ij,", "ij,ij,i", "ij,jk,ik", "ij,ik,jk"]
)
def test_thin_products(shape, loops):
    sizes = {"i": shape[0], "j": shape[1], "k": 2}
    names = loops.split(",")
    given = [whole_numbers([sizes[c] for c in name], at) for at, name in enumerate(names)]
    body = "%p = arith.mulf %x0, %x1 : f32\n%y = arith.addf %x2, %p : f32"
    wanted = np.einsum("{},{}->{}".format(*names), *given[:2], dtype=float) + given[2]
    before = [each.copy() for each in given]
    done = run(generic(loops, body, *given), *given)
    given[0][...] = given[1][...] = 9
    np.testing.assert_array_equal(done.results[0], wanted)
    assert all(map(np.array_equal, done.args, before))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("kept", "axis"), [("i", 1), ("j", 0), ("", None)])
@pytest.mark.parametrize(("op", "ufunc"), [("addi", np.add), ("minsi", np.minimum)])
def test_reductions(shape, kept, axis, op, ufunc):
    a = np.random.default_rng(0).integers(-(2**31), 2**31, shape, np.int32)
    wanted = np.asarray(ufunc.reduce(a, axis, np.int32, initial=5))
    start = np.full_like(wanted, 5)
    text = generic(f"ij,{kept}", f"%y = arith.{op} %x0, %x1 : i32", a, start)
    np.testing.assert_array_equal(run(text, a, start).results[0], wanted)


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


def test_a_long_sweep_times_out():
    a = np.ones((2048, 2048), np.float32)
    body = "".join(f"%v{n + 1} = math.erf %v{n} : f32\n" for n in range(50))
    text = generic("ij,ij", body.replace("%v0", "%x0").replace("%v50", "%y"), a, a)
    assert [fault.kind for fault in run(text, a, a, timeout=0.01).faults] == ["timeout"]


def test_a_function_of_many_halves_is_within_one_place():
    a = np.random.default_rng(0).uniform(-8, 8, 2**20).astype(np.float16)
    (got,) = run(vector_op("math.exp %a", a), a, a).results
    np.testing.assert_array_max_ulp(got, np.exp(a.astype(float)).astype(np.float16), 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1029, 2**20 + 3])
def test_fma_of_many_gives_the_error_of_each_product(dtype, size):
    a, b = np.random.default_rng(0).uniform(1, 2, (2, size)).astype(dtype)
    type_ = type_of(a, "vector")
    op = f"arith.mulf %a, %b : {type_}\n%n = arith.negf %r : {type_}\n%e = vector.fma %a, %b, %n"
    (got,) = run(vector_op(op, a).replace("return %r", "return %e"), a, b).results
    for at in (*range(0, size, size // 500), *range(-40, 0)):
        x, y, rounded = (Fraction(float(each)) for each in (a[at], b[at], a[at] * b[at]))
        assert got[at] == float(x * y - rounded)
