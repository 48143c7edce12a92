"""Any NumPy array as a grid, for the user's own cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.views.base import View
from workbench.views.blocks import ViewBlock
from workbench.views.grid import MOST_CELLS, Grid, Mark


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
    array = _array_of(values)
    if not np.can_cast(array.dtype, np.complex128) or array.size > MOST_CELLS:
        raise WorkbenchError(
            f"A grid shows up to {MOST_CELLS} numbers, not {array.size} of type {array.dtype}."
        )
    marks = [] if mark is None else [Mark(_array_of(mark).astype(bool), "marked")]
    if mark is not None and np.shape(mark) != array.shape:
        raise WorkbenchError(f"The mark has shape {np.shape(mark)}, and the array {array.shape}.")
    kind = f"{'×'.join(map(str, array.shape))} {array.dtype.name}".strip()
    names = [axes] if isinstance(axes, str) else list(map(str, axes))
    # A copy, since the browser asks for the cells after the cell has gone on and changed them.
    own = array.astype(array.dtype.newbyteorder("="))
    return Array(Grid(own, str(title) or kind, names, kind if title else "", marks=marks))


def _array_of(values: ArrayLike) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except ValueError:
        raise WorkbenchError("The rows of a grid must all have one length.") from None


class ArrayView(View[Array]):
    shows = ("Array",)

    def draw(self) -> ViewBlock:
        return self.subject.grid
