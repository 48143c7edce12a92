"""A bar chart as shapes."""

import math
from collections.abc import Mapping

from workbench.views.kit import palettes
from workbench.views.kit.sketch import CHARACTER_WIDTH, Box, Label, Sketch, number_text


def sketch_bars(bars: Mapping[str, float], unit: str, title: str = "") -> Sketch:
    left = max(map(len, bars), default=0) * 12 * CHARACTER_WIDTH + 10
    longest = max((value for value in bars.values() if math.isfinite(value)), default=0)
    sketch = Sketch(left + 360, 28 if title else 4, [Label(4, 12, title, 14)] * bool(title))
    for name, value in bars.items():
        length = 260 * value / longest if 0 < value < math.inf else 0
        y = sketch.height
        sketch.shapes += [
            Label(left - 6, y + 9, name, 12, anchor="end"),
            Box(left, y + 1, max(1, length), 16, palettes.CATEGORIES[0]),
            Label(left + length + 6, y + 9, f"{number_text(value)} {unit}", 12),
        ]
        sketch.height += 22
    return sketch
