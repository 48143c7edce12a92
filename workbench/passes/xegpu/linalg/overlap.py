"""A tile is read whole before it is written, so no point may see what another point wrote."""

from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from workbench.passes.building import LeftAlone
from workbench.passes.xegpu.buffers import layout_of, viewed_buffer
from workbench.passes.xegpu.linalg.structure import Structured

_ANCHOR = np.zeros(1, np.int8)


def require_apart(op: Structured) -> None:
    """Raises `LeftAlone` if the types show that an output overlaps another operand."""
    for output, other in product(op.outputs, op.operands):
        if other is output or not other.is_memref or not _overlap(output.value, other.value):
            continue
        same_elements = output.value.type == other.value.type and output.dims == other.dims
        if not (op.is_elementwise and same_elements):
            raise LeftAlone("it writes elements that it also reads at other points of its loops")


def _overlap(first: Any, second: Any) -> bool:
    if first == second:
        return True
    is_known = None not in layout_of(first) + layout_of(second)
    if not is_known or viewed_buffer(first) != viewed_buffer(second):
        return False
    return bool(np.shares_memory(_stand_in(first), _stand_in(second)))


def _stand_in(memref: Any) -> Any:
    """An array of that layout, for its addresses alone. Nothing reads it."""
    strides, offset = memref.type.get_strides_and_offset()
    start = as_strided(_ANCHOR, (2,), (offset,))[1:]
    return as_strided(start, memref.type.shape, strides)
