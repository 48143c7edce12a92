"""The static picture of a view: its grids and charts, as SVG or PNG."""

from workbench.views.blocks import Bars, Column, Details, Row, Svg, ViewBlock, walk
from workbench.views.grid import Grid
from workbench.views.kit.sketch import Sketch, png_of, svg_of
from workbench.views.kit.sketch_bars import sketch_bars
from workbench.views.kit.sketch_grid import sketch_grid

_WIDEST_ROW = 1100
_GAP = 14


def picture_bytes(block: ViewBlock | None, suffix: str) -> bytes | None:
    if sketch := sketch_of(block):
        return png_of(sketch) if suffix == ".png" else svg_of(sketch).encode()
    drawn = next((found for found in walk(block) if isinstance(found, Svg)), None)
    return drawn.markup.encode() if drawn and suffix == ".svg" else None


def sketch_of(block: ViewBlock | None) -> Sketch | None:
    if isinstance(block, Grid):
        return sketch_grid(block)
    if isinstance(block, Bars):
        return sketch_bars(block.bars, block.unit, block.spans, block.title)
    if not isinstance(block, Column) or (isinstance(block, Details) and not block.open):
        return None
    whole, x, y = Sketch(0, 0), 0.0, 0.0
    for part in filter(None, map(sketch_of, block.blocks)):
        if x and (not isinstance(block, Row) or x + part.width > _WIDEST_ROW):
            x, y = 0, whole.height + _GAP
        whole.place(part, x, y)
        x += part.width + _GAP
    return whole if whole.shapes else None
