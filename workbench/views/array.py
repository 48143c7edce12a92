"""Any NumPy array as a grid, for the user's own cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.views.base import View
from workbench.views.blocks import Block
from workbench.views.grid import Grid, Mark

_MOST_CELLS = 2**26


@dataclass(eq=False, repr=False)
class Array(Drawable):
    grid: Grid

    def __repr__(self) -> str:
        options: Any = {"formatter": {"bool": lambda bit: ".#"[int(bit)]}, "suppress": True}
        with np.printoptions(threshold=256, precision=4, linewidth=140, **options):
            return f"{self.grid.title}\n{np.asarray(self.grid.values)}"


def show(
    values: ArrayLike, title: str = "", *, axes: Sequence[str] = (), mark: Any = None
) -> Array:
    """An array of any rank as a grid. `mark` is a bool array of cells to outline."""
    array = np.asarray(values)
    if not np.can_cast(array.dtype, np.complex128) or array.size > _MOST_CELLS:
        raise WorkbenchError(
            f"A grid shows up to {_MOST_CELLS} numbers, not {array.size} of type {array.dtype}."
        )
    if mark is not None and np.shape(mark) != array.shape:
        raise WorkbenchError(f"The mark has shape {np.shape(mark)}, and the array {array.shape}.")
    marks = [] if mark is None else [Mark(np.asarray(mark, bool), "marked")]
    kind = f"{'×'.join(map(str, array.shape))} {array.dtype}".strip()
    return Array(Grid(array, title or kind, axes, kind if title else "", marks=marks))


class ArrayView(View[Array]):
    shows = ("Array",)

    def draw(self) -> Block:
        return self.subject.grid
