"""XeGPU layouts and slices: which subgroup, instruction and lane owns which element."""

from workbench.layouts.attribute import Attribute, LayoutAttribute, SliceAttribute
from workbench.layouts.dealing import Owners
from workbench.layouts.ownership import Layout, Level, layout
from workbench.layouts.parsing import find_layout, parse_layout
from workbench.layouts.terminal import terminal_drawing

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
