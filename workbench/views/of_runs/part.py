"""Which part of a run's large arrays the user has chosen to see, and the controls for that."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from numpy.typing import ArrayLike

from workbench.views.blocks import Field, Row, Toggle, ViewBlock
from workbench.views.grid import MOST_CELLS
from workbench.views.kit.viewport import Viewport

_PART_CELLS = 2**18


@dataclass(frozen=True)
class ArrayPart:
    near: str | Sequence[int] = ""
    whole: bool = False

    @property
    def _index(self) -> list[int]:
        near = self.near if isinstance(self.near, str) else " ".join(map(str, self.near))
        return [int(digits) for digits in re.findall(r"\d{1,18}", near)]

    def window(self, shape: Sequence[int], grids: int = 1, offsets: ArrayLike = ()) -> Viewport:
        """For one of that many grids on a page. Until an element is chosen, it holds `offsets`."""
        cells = MOST_CELLS // grids if self.whole else _PART_CELLS
        if self._index:
            return Viewport.at(shape, self._index, cells)
        return Viewport.around(shape, offsets, cells)

    def controls(self, windows: Sequence[Viewport]) -> ViewBlock | None:
        if all(prod(window.whole) <= _PART_CELLS for window in windows):
            return None
        near = Field(
            "near", "Show the part around element", ", ".join(map(str, self._index)), "0, 0"
        )
        return Row(
            Toggle("whole", "Show whole arrays", self.whole),
            near if any(window.is_partial for window in windows) else None,
        )
