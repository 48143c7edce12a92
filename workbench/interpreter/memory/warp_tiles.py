"""Tells the accesses that a warp makes as one, in a kernel that is written for tensor cores.

Before `convert-vector-to-gpu` deals a matrix product out to lanes, each thread of a warp names the
same tiles. That stands for one access by the warp, and not for 32 that race.
"""

import re
from functools import lru_cache

import numpy as np

from workbench.interpreter.engine.threads import Threads
from workbench.interpreter.memory.access import Access
from workbench.ir.model import Op

WARP = 32
_TILE_OPS = re.compile(r"vector\.transfer_|linalg\.")
_PRODUCTS = re.compile(r"vector\.contract|linalg\.(\w*matmul|contract)|.*[._]mma")


def is_warp_tile(access: Access, threads: Threads) -> bool:
    """Whether the threads of each warp all name one tile of a matrix product."""
    if threads.launch.level != "lane" or len(access.place.shape) < 2 or access.rank:
        return False
    if not (_TILE_OPS.match(access.op.name) and _multiplies(access.op.ir)):
        return False
    shape = np.broadcast_shapes(np.shape(access.start), threads.shape[-2:])
    starts = np.broadcast_to(access.start, shape).reshape(*shape[:-2], -1)
    return bool((starts == starts[..., np.arange(starts.shape[-1]) // WARP * WARP]).all())


@lru_cache(maxsize=256)
def _multiplies(op: Op) -> bool:
    kernel = next(each for each in op.ancestors() if each.name.endswith((".func", ".launch")))
    return any(_PRODUCTS.match(each.name) for each in kernel.walk())
