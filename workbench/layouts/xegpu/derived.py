"""The layouts that an op's operands need, given the layout of its result."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from workbench.layouts.ownership import Level
from workbench.layouts.xegpu.attribute import Attribute, LayoutAttribute, SliceAttribute
from workbench.layouts.xegpu.layout import Layout

_DATA_FIELDS = ("sg_data", "inst_data", "lane_data")


def sliced(attribute: Attribute, dims: Collection[int]) -> Attribute:
    """Without those axes: one nested slice each, the last axis first."""
    for dim in sorted(dims, reverse=True):
        attribute = SliceAttribute(attribute, (dim,))
    return attribute


def with_data(attribute: Attribute, field: str, sizes: dict[int, int]) -> Attribute:
    """With other entries of `field` along some axes, if it has that field."""
    if isinstance(attribute, SliceAttribute):
        kept = [axis for axis in range(attribute.parent.rank) if axis not in attribute.dims]
        in_parent = {kept[axis]: size for axis, size in sizes.items()}
        return replace(attribute, parent=with_data(attribute.parent, field, in_parent))
    if (numbers := getattr(attribute, field)) is None:
        return attribute
    return replace(attribute, **{field: tuple(sizes.get(at, n) for at, n in enumerate(numbers))})


def with_unit_data(attribute: Attribute, axes: Collection[int]) -> Attribute:
    """For a value that has size 1 along those axes."""
    for field in _DATA_FIELDS:
        attribute = with_data(attribute, field, dict.fromkeys(axes, 1))
    return attribute


def distributable(attribute: Attribute) -> Attribute:
    """Without an `inst_data` that wg-to-sg would leave alone with `order`, which MLIR aborts on."""
    if isinstance(attribute, SliceAttribute):
        return replace(attribute, parent=distributable(attribute.parent))
    is_stranded = attribute.order and not attribute.lane_layout
    return replace(attribute, inst_data=None) if is_stranded else attribute


def permuted(attribute: Attribute, axes: Sequence[int]) -> Attribute:
    """For the value transposed as by `numpy.transpose(axes)`: each element keeps its owners."""
    root, kept = attribute.root, attribute.axes
    moves = dict(zip(kept, (kept[axis] for axis in axes), strict=True))
    sources = [moves.get(axis, axis) for axis in root.axes]
    given = {name: tuple(numbers[at] for at in sources) for name, numbers in root.given().items()}
    if root.sg_layout or root.lane_layout:
        given["order"] = tuple(map(sources.index, root.fastest_first))
    return sliced(LayoutAttribute(**given), set(root.axes) - set(kept))


def without_spare_owners(layout: Layout) -> Attribute:
    """The same owners, with a grid that divides the shape: those that wrap become a sliced axis.

    Upstream accepts only such a grid on a broadcast.
    """
    spare: dict[str, dict[int, int]] = {"sg_layout": {}, "lane_layout": {}}
    spans: dict[Level, Sequence[int]] = {
        "subgroup": layout.shape,
        "lane": layout.tile("instruction"),
    }
    attribute, root = layout.attribute, layout.attribute.root
    for field, (level, span) in zip(spare, spans.items(), strict=True):
        for at, owners in enumerate(attribute.effective(field) or ()):
            distinct = span[at] // layout.tile(level)[at]
            if span[at] % owners:
                spare[field][attribute.axes[at]] = owners // distinct
    split = {axis for axes in spare.values() for axis in axes}
    if not split:
        return attribute
    # (axis, True) is the new axis that goes before (axis, False).
    axes = [(axis, new) for axis in root.axes for new in (True, False) if axis in split or not new]
    given = {}
    for name, numbers in root.given().items():
        factors = spare.get(name, {})
        given[name] = tuple(
            factors.get(axis, 1) if new else numbers[axis] // factors.get(axis, 1)
            for axis, new in axes
        )
    if root.order:
        fastest = [(axis, new) for axis in root.order for new in (False, True)]
        given["order"] = tuple(axes.index(key) for key in fastest if key in axes)
    dims = tuple(at for at, (axis, new) in enumerate(axes) if new or axis not in attribute.axes)
    return SliceAttribute(LayoutAttribute(**given), dims)
