"""The static picture of a view: its grids and charts, as SVG or PNG."""

import math

from workbench.views.blocks import Bars, Column, Details, Row, Svg, ViewBlock, walk
from workbench.views.grid import Grid, number_text
from workbench.views.kit import palettes
from workbench.views.kit.sketch import CHARACTER_WIDTH, Box, Label, Sketch, png_of, svg_of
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
        return sketch_bars(block)
    if not isinstance(block, Column) or (isinstance(block, Details) and not block.open):
        return None
    whole, x, y = Sketch(0, 0), 0.0, 0.0
    for part in filter(None, map(sketch_of, block.blocks)):
        if x and (not isinstance(block, Row) or x + part.width > _WIDEST_ROW):
            x, y = 0, whole.height + _GAP
        whole.place(part, x, y)
        x += part.width + _GAP
    return whole if whole.shapes else None


def chart_svg(chart: Bars) -> str:
    """With no title, which the figure around it shows."""
    return svg_of(sketch_bars(chart, titled=False))


def sketch_bars(chart: Bars, titled: bool = True) -> Sketch:
    left = max(map(len, chart.bars), default=0) * 12 * CHARACTER_WIDTH + 10
    longest = max((value for value in chart.bars.values() if math.isfinite(value)), default=0)
    sketch = Sketch(left + 360, 28 if titled else 4, [Label(4, 12, chart.title, 14)] * titled)
    for name, value in chart.bars.items():
        length = 260 * value / longest if 0 < value < math.inf else 0
        y = sketch.height
        sketch.shapes += [
            Label(left - 6, y + 9, name, 12, anchor="end"),
            Box(left, y + 1, max(1, length), 16, palettes.CATEGORIES[0]),
            Label(left + length + 6, y + 9, f"{number_text(value)} {chart.unit}", 12),
        ]
        sketch.height += 22
    return sketch
