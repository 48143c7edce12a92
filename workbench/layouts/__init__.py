"""Layouts and slices: which subgroup and lane owns which element. A folder holds each family."""

from workbench.layouts.families import layout
from workbench.layouts.ownership import Level, Owners, Ownership
from workbench.layouts.terminal import terminal_drawing
from workbench.layouts.xegpu.attribute import Attribute, LayoutAttribute, SliceAttribute
from workbench.layouts.xegpu.layout import Layout
from workbench.layouts.xegpu.parsing import find_layout, parse_layout

__all__ = [
    "Attribute",
    "Layout",
    "LayoutAttribute",
    "Level",
    "Owners",
    "Ownership",
    "SliceAttribute",
    "find_layout",
    "layout",
    "parse_layout",
    "terminal_drawing",
]
