import numpy as np
import pytest

import workbench as wb
from workbench.traffic.cache import Cache

SWEEP = """func.func @main(%m: memref<64x256xf32>) {
  %one = arith.constant 1.0 : f32
  affine.for OUTER {
    affine.for INNER {
      affine.store %one, %m[%i, %j] : memref<64x256xf32>
    }
  }
  return
}"""
ROWS, COLUMNS = "%i = 0 to 64", "%j = 0 to 32"


def sweep(outer, inner):
    return wb.load(SWEEP.replace("OUTER", outer).replace("INNER", inner)).run().memory()


def test_it_tells_two_loop_orders_apart():
    along, across = sweep(ROWS, COLUMNS), sweep(COLUMNS, ROWS)
    # A column's 64 lines lie 16 apart, so they share 4 of the 64 sets, which hold 32 of them.
    assert (along.total.misses, across.total.misses) == (64 * 2, 64 * 32)
    assert ("Cache misses", "128", "2,048", "16×") in along.compare(across).rows
    assert across.under(cache_ways=512).total.misses == 64 * 2


@pytest.mark.parametrize("seed", range(6))
def test_a_line_misses_once_as_many_others_of_its_set_were_used_as_the_set_holds(seed):
    chance = np.random.default_rng(seed)
    sets, ways = map(int, chance.integers(1, 5, 2))
    uses = [tuple(use) for use in chance.integers(0, [2, 12], (300, 2)).tolist()]
    cache = Cache(sets * ways, ways)
    for at, (buffer, line) in enumerate(uses):
        earlier = uses[:at][::-1]
        since = earlier[: earlier.index((buffer, line))] if (buffer, line) in earlier else None
        misses = since is None or len({u for u in since if u[1] % sets == line % sets}) >= ways
        assert cache.count_misses(buffer, [line]) == misses
