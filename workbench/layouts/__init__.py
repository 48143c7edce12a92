"""XeGPU layouts and slices: which subgroup, instruction and lane owns which element."""

from workbench.layouts.ownership import Layout, Level, layout
from workbench.layouts.terminal import terminal_drawing
from workbench.layouts.xegpu.attribute import Attribute, LayoutAttribute, SliceAttribute
from workbench.layouts.xegpu.dealing import Owners
from workbench.layouts.xegpu.parsing import find_layout, parse_layout

__all__ = [
    "Attribute",
    "Layout",
    "LayoutAttribute",
    "Level",
    "Owners",
    "SliceAttribute",
    "find_layout",
    "layout",
    "parse_layout",
    "terminal_drawing",
]
