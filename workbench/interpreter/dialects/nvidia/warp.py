"""What the lanes of a warp do together, whichever dialect spells it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.xegpu.lanes import over_lanes
from workbench.interpreter.dialects.xegpu.ops import matrix_product
from workbench.interpreter.engine import kernels
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.alignment import check_alignment
from workbench.interpreter.memory.place import Place
from workbench.interpreter.numeric.tf32_factors import tf32_factor
from workbench.interpreter.numeric.values import rearrange, reshape
from workbench.ir.types import Type, VectorType, element_of, scalar_type
from workbench.layouts.nvidia.fragments import WARP, Fragment, ldmatrix_cells

HALF_WORD = scalar_type("i16")
_ROW_BYTES = 16


def join_warp(op: Site, *uniform: Any) -> None:
    """All 32 lanes must run the op together, and agree on the `uniform` operands."""
    threads = kernels.threads_of(op)
    if (lanes := threads.shape[-1]) != WARP:
        op.fault("undefined", f"needs a warp of {WARP} lanes, and has {lanes}")
    if threads.exists is not None:
        missing = np.broadcast_to(~threads.exists, op.machine.shape)
        is_running = over_lanes(op, op.machine.mask, 0).any(-1, keepdims=True)
        if (is_running & missing).any():
            op.fault("undefined", f"runs in a last warp that has fewer than {WARP} lanes")
    kernels.require_all_lanes(op, *uniform)
    kernels.synchronize_lanes(op)


def mma_fragments(op: Site, m: int, n: int, k: int, width: int) -> list[Fragment]:
    """Those of A, B and C."""
    fragments = [Fragment.of_mma(role, m, n, k, width) for role in "ABC"]
    if not all(fragment.is_whole_tiles for fragment in fragments):
        op.unsupported(f"the shape m{m}n{n}k{k} is not modelled for {width}-bit factors")
    return fragments


def assemble(op: Site, shares: Any, cells: Any, shape: Sequence[int]) -> Any:
    """The matrix of which each lane has a share; `cells` says where each element of that lies."""
    sources = np.unique(cells, return_index=True)[1].reshape(shape)
    return reshape(over_lanes(op, shares, 1), 2, (cells.size,)).take(sources, -1)


def distribute(matrix: Any, cells: Any) -> Any:
    """The reverse of `assemble`."""
    return reshape(matrix, 2, (matrix.shape[-2] * matrix.shape[-1],)).take(cells, -1)


def multiply(
    result: Type, a: Any, b: Any, c: Any, is_tf32: bool = False, saturates: bool = False
) -> Any:
    """`a @ b + c`, with exact products."""
    if is_tf32:
        a, b = tf32_factor(a), tf32_factor(b)
    if saturates:
        total = matrix_product(VectorType("", (), scalar_type("i64")), a, b, c)
        return total.clip(-(2**31), 2**31 - 1).astype(np.int32)
    return matrix_product(VectorType("", (), element_of(result)), a, b, c)


def load_matrices(op: Site, address: Any, count: int, transposed: bool) -> Any:
    """`ldmatrix`: lanes 8i to 8i+7 give the addresses of the rows of 8×8 matrix i.

    Each lane gets two 16-bit elements of each matrix, as one row of `2 * count`.
    """
    join_warp(op)
    gives_row = kernels.threads_of(op).lane_id < 8 * count
    address = op.defined(address, 0, gives_row)
    check_alignment(op, address, _ROW_BYTES, mask=gives_row)
    place = Place(address, np.dtype(np.int16), 0, 0, (8,), (1,), "workgroup", collective=True)
    rows, cells = op.load(place, gives_row[:, None]), ldmatrix_cells(count, transposed)
    return rearrange(rows, lambda each: distribute(over_lanes(op, each, 1), cells))
