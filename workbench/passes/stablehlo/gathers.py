"""Writes a read as gathers: one of each source, selected by constant masks."""

import math
from collections.abc import Sequence

import numpy as np

from workbench.ir.bindings import ir
from workbench.passes.building import i64_array, shape_of
from workbench.passes.stablehlo.constants import splat_of
from workbench.passes.stablehlo.editor import Editor, Native
from workbench.passes.stablehlo.reads import Read, ReadSource
from workbench.passes.stablehlo.tables import Shape, Table, iota, windows_of


def gather(
    editor: Editor, value: Native, coordinates: Sequence[Table], shape: Shape, *listed: Table
) -> Native:
    """`value[coordinates]`. An axis that only counts up is a window, and stays out of the table.

    Not so the axes of `listed`: XLA turns a gather of one window into a slice, and fuses it.
    """
    if not coordinates:
        return editor.broadcast(value, [], shape)
    windows = windows_of(coordinates, *listed)
    order = list(range(len(coordinates)))
    for place, dimension in zip(sorted(windows.values()), windows.values(), strict=True):
        order[place] = dimension
    value, coordinates = editor.transpose(value, order), [coordinates[d] for d in order]
    axis_of = {order.index(dimension): axis for axis, dimension in windows.items()}

    starts = [t.min(keepdims=True) if d in axis_of else t for d, t in enumerate(coordinates)]
    indexed = [d for d, start in enumerate(starts) if start.any()] or [0]
    batch = tuple(size for axis, size in enumerate(shape) if axis not in windows)
    vectors = np.stack(np.broadcast_arrays(*(starts[d] for d in indexed)), -1)
    width = 32 if max(shape_of(value)) < 2**31 else 64
    indices = editor.table(
        vectors.squeeze(tuple(windows)), (*batch, len(indexed)), ir.IntegerType.get_signless(width)
    )
    dimensions = range(len(coordinates))
    numbers = (
        f"#stablehlo.gather<offset_dims = {list(windows)}, "
        f"collapsed_slice_dims = {[d for d in dimensions if d not in axis_of]}, "
        f"start_index_map = {indexed}, index_vector_dim = {len(batch)}>"
    )
    return editor.make(
        "gather",
        [value, indices],
        shape,
        value.type.element_type,
        dimension_numbers=ir.Attribute.parse(numbers),
        slice_sizes=i64_array([shape[axis_of[d]] if d in axis_of else 1 for d in dimensions]),
    )


def table_entries(coordinates: Sequence[Table], *listed: Table) -> int:
    """How many index vectors `gather` writes into the IR."""
    windows = windows_of(coordinates, *listed)
    shape = np.broadcast_shapes(*(table.shape for table in coordinates))
    return math.prod(size for axis, size in enumerate(shape) if axis not in windows)


def masked_gathers(editor: Editor, read: Read) -> Native:
    result = _all_of(editor, read.sources[0], read.shape)
    for index, source in enumerate(read.sources[1:], 1):
        mask = editor.table(read.choice == index, read.shape, ir.IntegerType.get_signless(1))
        chosen = _all_of(editor, source, read.shape)
        result = editor.make("select", [mask, chosen, result], read.shape)
    return result


def masked_entries(read: Read) -> int:
    """How many table entries `masked_gathers` writes into the IR."""
    return sum(read.choice.size + table_entries(source.coordinates) for source in read.sources)


def _all_of(editor: Editor, source: ReadSource, shape: Shape) -> Native:
    value = editor[source.value]
    if (splat := splat_of(source.value)) is not None:
        return editor.literal(splat, shape, value.type.element_type)
    pairs = enumerate(source.coordinates)
    in_order = shape == shape_of(value) and all((t == iota(shape, a)).all() for a, t in pairs)
    return value if in_order else gather(editor, value, source.coordinates, shape)
