"""A bar chart as shapes."""

import math
from collections.abc import Mapping

from workbench.views.kit import palettes
from workbench.views.kit.sketch import CHARACTER_WIDTH, Box, Label, Sketch, number_text

_LONGEST_BAR = 260


def sketch_bars(
    bars: Mapping[str, float], unit: str, spans: Mapping[str, tuple[float, float]], title: str = ""
) -> Sketch:
    """A span is the least and the most that a bar's value was, drawn as a whisker."""
    left = max(map(len, bars), default=0) * 12 * CHARACTER_WIDTH + 10
    ends = [*bars.values(), *(most for _, most in spans.values())]
    longest = max(filter(math.isfinite, ends), default=0)

    def x_of(value: float) -> float:
        return left + (_LONGEST_BAR * value / longest if 0 < value < math.inf else 0)

    width = left + (400 if spans else 360)
    sketch = Sketch(width, 28 if title else 4, [Label(4, 12, title, 14)] * bool(title))
    for name, value in bars.items():
        y = sketch.height
        least, most = map(x_of, spans.get(name, (value, value)))
        # The label stands past the whisker, where a bare number would pass for the whisker's end.
        text = "median " * (name in spans) + f"{number_text(value)} {unit}"
        sketch.shapes += [
            Label(left - 6, y + 9, name, 12, anchor="end"),
            Box(left, y + 1, max(1, x_of(value) - left), 16, palettes.CATEGORIES[0]),
            Label(most + 6, y + 9, text, 12),
        ]
        if name in spans:
            whisker = [(least, y + 8, most - least, 2), (least, y + 4, 1, 10), (most, y + 4, 1, 10)]
            sketch.shapes += [Box(*part, palettes.CATEGORIES[1]) for part in whisker]
        sketch.height += 22
    return sketch
