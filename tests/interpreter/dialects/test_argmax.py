"""Reductions that keep a best element, judged by the loop that they stand for."""

import operator

import numpy as np
import pytest

from tests.interpreter.kernels import run

ORDERS = ("gt", "ge", "lt", "le")
SHAPE = (3, 4, 5)


def arg_best(element, predicate, is_swapped, is_negated, keep):
    """Reduces the outer two of three dimensions, to the best element and its last index."""
    given, best, where = f"tensor<3x4x5x{element}>", f"tensor<4x{element}>", "tensor<4xindex>"
    compare = "arith.cmpf" if element == "f32" else "arith.cmpi"

    def select(new, old):
        return f"arith.select %c, {f'{old}, {new}' if is_negated else f'{new}, {old}'}"

    return f"""func.func @main(%a: {given}, %b: {best}, %w: {where}) -> ({best}, {where}) {{
      %r:2 = linalg.generic {{iterator_types = ["reduction", "parallel", "reduction"],
          indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>, affine_map<(i, j, k) -> (j)>,
                           affine_map<(i, j, k) -> (j)>]}}
          ins(%a : {given}) outs(%b, %w : {best}, {where}) {{
        ^bb0(%x: {element}, %m: {element}, %at: index):
          %k = linalg.index 2 : index
          %c = {compare} {predicate}, {"%m, %x" if is_swapped else "%x, %m"} : {element}
          %u = {f"arith.{keep} %x, %m" if keep else select("%x", "%m")} : {element}
          %v = {select("%k", "%at")} : index
          linalg.yield %u, %v : {element}, index
      }} -> ({best}, {where})
      return %r#0, %r#1 : {best}, {where} }}"""


def by_looping(a, start, takes, keep):
    best, where = start.copy(), np.full(4, -1)
    for i, j, k in np.ndindex(SHAPE):
        x, m = a[i, j, k], best[j]
        where[j] = k if takes(x, m) else where[j]
        best[j] = keep(x, m) if keep else x if takes(x, m) else m
    return best, where


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("kind", "ous")
@pytest.mark.parametrize("is_swapped", [False, True])
@pytest.mark.parametrize("is_negated", [False, True])
def test_ties_nan_and_zeros_fall_as_in_the_loop(order, kind, is_swapped, is_negated):
    def takes(x, m):
        holds = getattr(operator, order)(*((m, x) if is_swapped else (x, m)))
        return (holds or (kind == "u" and np.isnan(x + m))) != is_negated

    element, dtype = ("i32", np.int32) if kind == "s" else ("f32", np.float32)
    text = arg_best(element, kind + order, is_swapped, is_negated, None)
    pools = [[-2, 1, 3], [0, 1], [0, -1], [0.0, -0.0], [1, 2, np.nan]]
    for pool in pools[: 3 if kind == "s" else None]:
        rng = np.random.default_rng(0)
        a, start = (rng.choice(pool, shape).astype(dtype) for shape in (SHAPE, 4))
        results = run(text, a, start, np.full(4, -1)).results
        for got, wanted in zip(results, by_looping(a, start, takes, None), strict=True):
            assert got.tobytes() == wanted.tobytes(), pool


@pytest.mark.parametrize("predicate", ["ogt", "olt"])
def test_a_maximum_beside_the_comparison(predicate):
    a = np.random.default_rng(0).integers(-9, 9, SHAPE).astype(np.float32)
    start = np.full(4, 2, np.float32)
    results = run(arg_best("f32", predicate, False, False, "maximumf"), a, start, [-1] * 4).results
    wanted = by_looping(a, start, getattr(operator, predicate[1:]), max)
    np.testing.assert_array_equal(results, wanted)
