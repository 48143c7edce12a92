"""Finds the families of layouts, and reads a layout of any of them."""

from importlib import import_module
from pathlib import Path

from workbench.layouts.family import LayoutFamily, ShapeGiven
from workbench.layouts.ownership import Ownership
from workbench.layouts.xegpu.layout import read_layout

FAMILIES: list[LayoutFamily] = [
    import_module(f"{__package__}.{path.parent.name}.family").FAMILY
    for path in sorted(Path(__file__).parent.glob("*/family.py"))
]


def layout(attribute: object, shape: ShapeGiven = None) -> Ownership:
    """A layout attribute, given as text, on a shape such as `(16, 16)`.

    Without a shape, it takes that of the type that holds it, or else the one in which every
    subgroup has one tile.
    """
    text = str(attribute)
    family = next((family for family in FAMILIES if family.is_in(text)), None)
    # Text of no family goes to XeGPU's reader, whose errors point at the first wrong word.
    return family.read(text, shape) if family else read_layout(text, shape)
