"""Finds the fragment that a value is. IR does not spell fragments, so the ops that use it tell.

Their text is the workbench's own: `mma.m16n8k16<A, f16>` or `ldmatrix.x4<trans>`.
"""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from workbench.errors import WorkbenchError
from workbench.ir.dialects.nvvm import mma_element, mma_shape
from workbench.ir.model import Op, Value
from workbench.ir.types import element_of, scalar_type
from workbench.layouts.family import LayoutFamily, ShapeGiven, Written
from workbench.layouts.linear import LinearOwnership
from workbench.layouts.nvidia.fragments import Fragment, ldmatrix_cells
from workbench.layouts.ownership import Numbers

_MMA = re.compile(r"mma\.m(8|16)n(8)k(4|8|16|32|64|128|256)<\s*([ABCD])\s*,\s*(\w+)\s*>")
_LDMATRIX = re.compile(r"ldmatrix\.x([124])<(trans)?>")
_MULTIPLIES = ("nvgpu.mma.sync", "nvvm.mma.sync")


class FragmentLayouts(LayoutFamily):
    opening = re.compile(r"mma\.m\d+n\d+k\d+<|ldmatrix\.x\d<")
    is_spelled = False

    def is_in(self, text: str) -> bool:
        return super().is_in(text) or bool(re.search(r"nv(gpu|vm)\.(mma\.sync|ldmatrix)", text))

    def read(self, text: str, shape: ShapeGiven) -> LinearOwnership:
        """A fragment has one shape only, so `shape` is not needed."""
        if found := _LDMATRIX.search(text):
            count = int(found[1])
            return _ownership(found[0], (8 * count, 8), ldmatrix_cells(count, bool(found[2])))
        if found := _MMA.search(text):
            width = getattr(scalar_type(found[5].replace("tf32", "f32")), "width", 0)
            m, n, k = map(int, found.groups()[:3])
            fragment = Fragment.of_mma(found[4].replace("D", "C"), m, n, k, width)
            if fragment.is_whole_tiles:
                return _ownership(found[0], fragment.shape, fragment.cells)
        raise WorkbenchError(
            f"{text} is no fragment of PTX. Write one as mma.m16n8k16<A, f16> or ldmatrix.x4<>."
        )

    def of_value(self, value: Value, module: Op) -> Written | None:
        return next((Written(text, None) for text in _fragments_of(value, module)), None)


FAMILY = FragmentLayouts()


def _ownership(text: str, shape: Numbers, cells: NDArray[np.intp]) -> LinearOwnership:
    def bases(steps: NDArray[np.intp]) -> list[Numbers]:
        bits = range(len(steps).bit_length() - 1)
        return [divmod(int(steps[1 << bit]), shape[1]) for bit in bits]

    return LinearOwnership(text, shape, {"lane": bases(cells[:, 0]), "register": bases(cells[0])})


def _fragments_of(value: Value, module: Op) -> Iterator[str]:
    """What the value is to each op that makes or takes it, the most telling first."""
    maker = value.owner
    if isinstance(maker, Op) and maker.name in _MULTIPLIES:
        yield from _operand(maker, "D")
    for user in module.walk():
        if user.name in _MULTIPLIES and value in user.operands:
            is_grouped = user.name == "nvvm.mma.sync"
            groups = user.operand_groups() if is_grouped else [[each] for each in user.operands]
            for role, group in zip("ABC", groups, strict=True):
                yield from _operand(user, role) if value in group else ()
    if not isinstance(maker, Op):
        return
    if maker.name == "nvgpu.ldmatrix":
        yield f"ldmatrix.x{maker.attributes['numTiles']}<{'trans' * maker.attributes['transpose']}>"
    elif maker.name == "nvvm.ldmatrix":
        is_transposed = maker.attributes["layout"].word == "col"
        yield f"ldmatrix.x{maker.attributes['num']}<{'trans' * is_transposed}>"
    elif maker.name in ("scf.for", "affine.for"):
        yield from _fragments_of(maker.regions[0][0].ops[-1].operands[value.index], module)


def _operand(multiply: Op, role: str) -> Iterator[str]:
    if multiply.name == "nvgpu.mma.sync":
        (m, n, k), factor = multiply.attributes["mmaShape"], element_of(multiply.operands[0].type)
    elif element := mma_element(multiply, "multiplicandAPtxType"):
        (m, n, k), factor = mma_shape(multiply), element
    else:
        return
    held = factor if role in "AB" else element_of(multiply.operands[-1].type)
    yield f"mma.m{m}n{n}k{k}<{role}, {held}>"
