"""Writes `select_and_scatter` as a `reduce_window` that finds positions, and a `scatter` to them.

jaxlib's own lowering gives ties to the wrong element, and fails on unsigned types.
"""

from math import prod
from typing import Any

from workbench.errors import WorkbenchError
from workbench.ir.bindings import ir
from workbench.ir.diagnostics import position_of
from workbench.passes.building import attributes_of, before, emit, i64, i64_array, replace
from workbench.passes.stablehlo.to_linalg.loops import inline

_PADDING = -1
"""The position of an element outside the operand, which a scatter drops."""
_ONE_ELEMENT_EACH = "inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]"


def expand_select_and_scatter(op: Any) -> None:
    operand, source, initial = op.operands
    if not (operand.type.has_static_shape and source.type.has_static_shape):
        raise WorkbenchError(f"{op.name} needs static shapes here.", position_of(op.location)[0])
    flat, result = [prod(operand.type.shape)], op.result.type
    with before(op):
        positions = _selected_positions(op)
        filled = emit(
            "stablehlo.broadcast_in_dim",
            [initial],
            _tensor(flat, initial.type.element_type),
            broadcast_dimensions=i64_array([]),
        )
        numbers = f"#stablehlo.scatter<{_ONE_ELEMENT_EACH}, index_vector_dim = {source.type.rank}>"
        scatter = ir.Operation.create(
            "stablehlo.scatter",
            [_tensor(flat, result.element_type)],
            [filled, positions, source],
            {"scatter_dimension_numbers": ir.Attribute.parse(numbers)},
            regions=1,
        )
        op.regions[1].blocks[0].append_to(scatter.regions[0])
        replace(op, [emit("stablehlo.reshape", [scatter.result], result)])


def _tensor(shape: list[int], element: Any) -> Any:
    return ir.RankedTensorType.get(shape, element)


def _position(number: int) -> Any:
    type_ = _tensor([], i64(0).type)
    return emit(
        "stablehlo.constant", [], type_, value=ir.DenseElementsAttr.get_splat(type_, i64(number))
    )


def _selected_positions(op: Any) -> Any:
    """For each window, where its selected element lies in the flattened operand."""
    operand, source, initial = op.operands
    shape, index = operand.type.shape, i64(0).type
    counted = emit("stablehlo.iota", [], _tensor([prod(shape)], index), iota_dimension=i64(0))
    positions = emit("stablehlo.reshape", [counted], _tensor(shape, index))
    windows = ir.Operation.create(
        "stablehlo.reduce_window",
        [source.type, _tensor(source.type.shape, index)],
        [operand, positions, initial, _position(_PADDING)],
        {"window_dimensions": i64_array([1] * len(shape))} | attributes_of(op),
        regions=1,
    )
    block = windows.regions[0].blocks.append(*[initial.type, _tensor([], index)] * 2)
    with ir.InsertionPoint(block):
        arguments = list(block.arguments)
        emit("stablehlo.return", _keep_selected(op.regions[0], arguments[:2], arguments[2:]))
    return windows.results[1]


def _keep_selected(select: Any, one: list[Any], other: list[Any]) -> list[Any]:
    """Of two candidates, each a value and its position. `select` is given the earlier one first."""
    boolean = _tensor([], ir.IntegerType.get_signless(1))

    def compare(direction: str, left: Any, right: Any) -> Any:
        said = ir.Attribute.parse(f"#stablehlo<comparison_direction {direction}>")
        return emit("stablehlo.compare", [left, right], boolean, comparison_direction=said)

    def either(condition: Any, left: list[Any], right: list[Any]) -> list[Any]:
        pairs = zip(left, right, strict=True)
        return [emit("stablehlo.select", [condition, a, b], a.type) for a, b in pairs]

    in_order = compare("LT", one[1], other[1])
    earlier, later = either(in_order, one, other), either(in_order, other, one)
    (is_selected,) = inline(select, [earlier[0], later[0]])
    is_inside = compare("NE", earlier[1], _position(_PADDING))
    return either(emit("stablehlo.and", [is_selected, is_inside], boolean), earlier, later)
