"""Reductions whose bodies are more than one addition, judged by the loop that they stand for."""

import numpy as np
import pytest

from tests.interpreter.kernels import generic, run

NUMPY = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "maxsi": np.maximum,
    "xori": np.bitwise_xor,
}


def random_body(rng):
    """Each op takes the one before, mostly in a way that keeps it a sum."""
    steps, names = [], ["%x0", "%x1", "%three", "%x2"]
    for at in range(count := rng.integers(1, 5)):
        op = rng.choice([*NUMPY, "select"], p=[0.3, 0.2, 0.2, 0.05, 0.05, 0.2])
        pair = [names[-1], rng.choice(names if op == "select" or rng.random() < 0.3 else names[:3])]
        pair[0] = rng.choice([pair[0], "%x0"], p=[0.8, 0.2])
        names.append("%y" if at == count - 1 else f"%v{at}")
        steps.append((names[-1], op, *pair[:: rng.choice([1, -1])]))
    return steps


@pytest.mark.parametrize("seed", range(150))
def test_any_body_gives_what_its_loop_gives(seed):
    rng = np.random.default_rng(seed)
    steps = random_body(rng)
    a, b, total = (rng.integers(-9, 9, shape, np.int32) for shape in ((3, 40), (40, 5), (3, 5)))
    body = "%three = arith.constant 3 : i32\n%c = arith.cmpi sgt, %x0, %x1 : i32\n" + "\n".join(
        f"{name} = arith.{op} {'%c, ' * int(op == 'select')}{x}, {y} : i32"
        for name, op, x, y in steps
    )
    (got,) = run(generic("ik,kj,ij", body, a, b, total), a, b, total).results
    for k in range(40):
        known = {"%x0": a[:, k, None], "%x1": b[k], "%x2": total, "%three": np.int32(3)}
        for name, op, x, y in steps:
            pair = known[x], known[y]
            known[name] = NUMPY[op](*pair) if op in NUMPY else np.where(a[:, k, None] > b[k], *pair)
        total = np.broadcast_to(known["%y"], (3, 5))
    np.testing.assert_array_equal(got, total, body)


PRODUCT, HALF = "%p = arith.mulf %x0, %x1 : f32\n", "%h = arith.constant 0.5 : f32\n"
SCALED = f"{PRODUCT}{HALF}%q = arith.mulf %h, %p : f32\n%y = arith.addf %x2, %q : f32"
FLOAT_BODIES = [
    ("%y = math.fma %x0, %x1, %x2 : f32", lambda x, y, t: x * y + t),
    (f"{PRODUCT}%y = arith.subf %x2, %p : f32", lambda x, y, t: t - x * y),
    (f"{PRODUCT}%y = arith.subf %p, %x2 : f32", lambda x, y, t: x * y - t),
    (SCALED, lambda x, y, t: t + 0.5 * (x * y)),
    ("%s = arith.addf %x2, %x0 : f32\n%y = arith.subf %s, %x1 : f32", lambda x, y, t: t + x - y),
    (
        "%s = arith.maxnumf %x2, %x0 : f32\n%y = arith.maxnumf %x1, %s : f32",
        lambda x, y, t: np.fmax(np.fmax(t, x), y),
    ),
    (
        """%c = arith.cmpf ogt, %x0, %x1 : f32
        %s = arith.addf %x2, %x0 : f32
        %y = arith.select %c, %s, %x2 : f32""",
        lambda x, y, t: np.where(x > y, t + x, t),
    ),
    (
        f"""{PRODUCT}%s = math.absf %p : f32
        %c = arith.cmpf ogt, %s, %x2 : f32
        %y = arith.select %c, %s, %x2 : f32""",
        lambda x, y, t: np.maximum(abs(x * y), t),
    ),
]


def by_looping(step, a, b, total):
    for k in range(len(b)):
        total = step(a[:, k, None], b[k], total)
    return total


@pytest.mark.parametrize(("body", "step"), FLOAT_BODIES)
def test_large_float_sums(body, step):
    rng = np.random.default_rng(0)
    given = [rng.integers(-9, 9, s).astype(np.float32) for s in ((50, 60), (60, 70), (50, 70))]
    (got,) = run(generic("ik,kj,ij", body, *given), *given).results
    np.testing.assert_array_equal(got, by_looping(step, *given))


@pytest.mark.parametrize(("body", "step"), FLOAT_BODIES[1:])
def test_small_float_sums_have_every_bit_of_the_loop(body, step):
    given = [np.random.default_rng(0).random(s, np.float32) for s in ((5, 60), (60, 7), (5, 7))]
    (got,) = run(generic("ik,kj,ij", body, *given), *given).results
    assert got.tobytes() == by_looping(step, *given).tobytes()


def test_a_sum_that_overflows_only_when_regrouped_is_taken_in_order():
    a, b = np.full((50, 64), 2.0**61, np.float32), np.full((64, 70), 2.0**61, np.float32)
    total = np.zeros((50, 70), np.float32)
    (got,) = run(generic("ik,kj,ij", SCALED, a, b, total), a, b, total).results
    assert (got == 2.0**127).all()


@pytest.mark.parametrize(
    "body",
    [
        "%y = arith.subi %x1, %x0 overflow<nsw> : i32",
        "%p = arith.muli %x0, %x0 overflow<nsw> : i32\n%y = arith.subi %x1, %p : i32",
        "%s = arith.addi %x1, %x0 : i32\n%y = arith.addi %s, %x0 overflow<nsw> : i32",
    ],
)
def test_a_broken_overflow_promise_gives_poison(body):
    a, total = np.repeat(np.int32([[2**29], [1]]), 40, 1), np.zeros(2, np.int32)
    done = run(generic("ij,i", body, a, total), a, total)
    assert done.undefined["result", 0].tolist() == [True, False]
