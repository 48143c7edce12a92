"""Writes as `scf` what jaxlib's lowering to linalg leaves behind: scatter, sort, control flow."""

from collections.abc import Callable, Sequence
from typing import Any

from workbench.ir.bindings import ir
from workbench.ir.dimension_numbers import DimensionNumbers
from workbench.ir.model import Op
from workbench.ir.native.export_attributes import AttributeExporter
from workbench.passes.building import (
    before,
    binary,
    combined,
    compare,
    emit,
    emit_grouped,
    i64_array,
    index_value,
    is_used,
    mixed_indices,
    producer,
    producer_name,
    replace,
    shape_of,
)
from workbench.passes.stablehlo.dimensions import batch_axes, batching_dimensions, window_dimensions
from workbench.passes.stablehlo.editor import Native
from workbench.passes.stablehlo.tables import Shape


def _make(name: str, operands: Sequence[Native], types: Sequence[Any] = ()) -> Any:
    regions = {"scf.for": 1, "scf.if": 2, "scf.while": 2}.get(name, 0)
    return ir.Operation.create(name, list(types), list(operands), regions=regions)


def _size(tensor: Native, dimension: int) -> Native:
    if tensor.type.is_dynamic_dim(dimension):
        return emit("tensor.dim", [tensor, index_value(dimension)], ir.IndexType.get())
    return index_value(shape_of(tensor)[dimension])


def _element(tensor: Native, at: Sequence[Native] = ()) -> Native:
    if not at and producer_name(tensor) == "tensor.from_elements":
        return producer(tensor).operands[0]
    return emit("tensor.extract", [tensor, *at], tensor.type.element_type)


def _with(tensor: Native, at: Sequence[Native], element: Native) -> Native:
    return emit("tensor.insert", [element, tensor, *at], tensor.type)


def _tensor(element: Native) -> Native:
    type_ = ir.RankedTensorType.get([], element.type)
    return emit("tensor.from_elements", [element], type_)


def _as_index(value: Native) -> Native:
    return emit("arith.index_cast", [value], ir.IndexType.get())


def inline(region: Any, arguments: Sequence[Native] = ()) -> list[Native]:
    """Moves the region's ops to the insertion point, and gives what it returned."""
    block = region.blocks[0]
    for parameter, argument in zip(block.arguments, arguments, strict=False):
        parameter.replace_all_uses_with(argument)
    *ops, terminator = list(block)
    for op in ops:
        ir.InsertionPoint.current.insert(op.detach_from_parent())
    return list(terminator.operands)


def _fill(region: Any, types: Sequence[Any], body: Callable[..., Sequence[Native]]) -> None:
    block = region.blocks.append(*types)
    with ir.InsertionPoint(block):
        _make("scf.yield", body(*block.arguments))


def _if(condition: Native, types: Sequence[Any], *branches: Callable[[], Any]) -> list[Native]:
    op = _make("scf.if", [condition], types)
    for region, branch in zip(op.regions, branches, strict=True):
        _fill(region, [], branch)
    return list(op.results)


def _loops(
    counts: Sequence[Native], carried: Sequence[Native], body: Callable[..., Any], at: Any = ()
) -> list[Native]:
    if not counts:
        return list(body(at, carried))
    types = [value.type for value in carried]
    op = _make("scf.for", [index_value(0), counts[0], index_value(1), *carried], types)
    parameters = [counts[0].type, *types]
    _fill(op.regions[0], parameters, lambda i, *now: _loops(counts[1:], now, body, (*at, i)))
    return list(op.results)


def _on_scalars(region: Any, arguments: Sequence[Native]) -> list[Native]:
    """Inlines a combiner, whose ops have become `linalg.generic` on tensors of one element."""
    block = ir.InsertionPoint.current.block
    start = len(block.operations)
    returned = inline(region, list(map(_tensor, arguments)))
    holder = _make("builtin.unrealized_conversion_cast", returned, [ir.IndexType.get()])
    for op in _ops_from(block, start):
        if op.name == "linalg.generic" and not any(shape_of(value) for value in op.operands):
            with ir.InsertionPoint(op):
                scalars = inline(op.regions[0], list(map(_element, op.operands)))
                replace(op, list(map(_tensor, scalars)))
    results = list(map(_element, holder.operands))
    holder.erase()
    for op in reversed(_ops_from(block, start)):
        if op.name.startswith("tensor.") and not is_used(op) and op.results[0] not in results:
            op.erase()
    return results


def _ops_from(block: Any, start: int) -> list[Any]:
    return [op.operation for op in block][start:]


def _slicing(
    name: str, tensors: Sequence[Native], at: Sequence[Any], row: Shape, type_: Any
) -> Native:
    """Of the last tensor: the row that lies along the positions that `at` leaves `None`."""
    lengths = iter(row)
    offsets, static = mixed_indices([0 if each is None else each for each in at])
    return emit_grouped(
        name,
        [*([tensor] for tensor in tensors), offsets, [], []],
        type_,
        static_offsets=static,
        static_sizes=i64_array([next(lengths) if each is None else 1 for each in at]),
        static_strides=i64_array([1] * len(at)),
    )


def _combined_rows(combiner: Any, old: Sequence[Native], new: Sequence[Native]) -> list[Native]:
    rank, count = old[0].type.rank, len(old)
    identity = ir.AffineMapAttr.get(ir.AffineMap.get_identity(rank))
    parallel = ir.Attribute.parse("#linalg.iterator_type<parallel>")
    attributes = {
        "indexing_maps": ir.ArrayAttr.get([identity] * 2 * count),
        "iterator_types": ir.ArrayAttr.get([parallel] * rank),
        "operandSegmentSizes": ir.DenseI32ArrayAttr.get([count, count]),
    }
    op = ir.Operation.create(
        "linalg.generic", [x.type for x in old], [*new, *old], attributes, regions=1
    )
    body = op.regions[0].blocks.append(*(x.type.element_type for x in op.operands))
    with ir.InsertionPoint(body):
        scalars = list(body.arguments)
        emit("linalg.yield", _on_scalars(combiner, scalars[count:] + scalars[:count]))
    return list(op.results)


def _scatter(op: Any) -> list[Native]:
    """One update at a time, in order. Its indices are signed by now.

    A window dimension that no index moves always fits, and is written as one row.
    """
    numbers = DimensionNumbers.of(Op(op.name, AttributeExporter().attributes_of(op), 0, None))
    count, operands = len(op.results), list(op.operands)
    inputs, indices, updates = operands[:count], operands[count], operands[count + 1 :]
    rank, shape, types = inputs[0].type.rank, shape_of(updates[0]), [x.type for x in inputs]
    windows = window_dimensions(numbers, rank)
    in_row = [axis for d, axis in windows.items() if d not in numbers.index_map and shape[axis] > 1]
    row = tuple(shape[axis] for axis in in_row)
    looped = [axis for axis in range(len(shape)) if axis not in in_row]

    def row_of(tensor: Native, at: Sequence[Any]) -> Native:
        type_ = ir.RankedTensorType.get(list(row), tensor.type.element_type)
        return _slicing("tensor.extract_slice", [tensor], at, row, type_)

    def write(tensors: Sequence[Native], place: list[Any], at: list[Any]) -> list[Native]:
        if not row:
            pairs = [*(_element(x, place) for x in tensors), *(_element(x, at) for x in updates)]
            values = zip(tensors, _on_scalars(op.regions[0], pairs), strict=True)
            return [_with(x, place, value) for x, value in values]
        old, new = [row_of(x, place) for x in tensors], [row_of(x, at) for x in updates]
        rows = zip(_combined_rows(op.regions[0], old, new), tensors, strict=True)
        return [_slicing("tensor.insert_slice", [r, x], place, row, x.type) for r, x in rows]

    def update(counters: Sequence[Native], tensors: Sequence[Native]) -> list[Native]:
        at = list(map(dict(zip(looped, counters, strict=True)).get, range(len(shape))))
        counted = windows | batching_dimensions(numbers, len(shape))
        place = [at[counted[d]] if d in counted else index_value(0) for d in range(rank)]
        for entry, dimension in enumerate(numbers.index_map):
            vector = [at[axis] for axis in batch_axes(numbers, len(shape))]
            if len(vector) < indices.type.rank:
                vector.insert(numbers.index_vector_dim, index_value(entry))
            start = _as_index(_element(indices, vector))
            place[dimension] = binary("arith.addi", start, place[dimension])
        # Compared as unsigned, a negative position is past the end.
        fits = [compare("ult", place[d], _size(inputs[0], d)) for d in numbers.index_map]
        if not fits:
            return write(tensors, place, at)
        return _if(
            combined("arith.andi", fits), types, lambda: write(tensors, place, at), lambda: tensors
        )

    return _loops([_size(updates[0], axis) for axis in looped], inputs, update)


def _sort(op: Any) -> list[Native]:
    """A bubble sort: stable, and quadratic."""
    inputs, rank = list(op.operands), op.operands[0].type.rank
    axis = (op.attributes["dimension"].value if "dimension" in op.attributes else -1) % rank
    counts = [_size(inputs[0], dimension) for dimension in range(rank)]
    neighbours = binary("arith.subi", counts[axis], 1)

    def order(at: Sequence[Native], tensors: Sequence[Native]) -> list[Native]:
        low, high = list(at[:rank]), list(at[:rank])
        low[axis] = at[rank]
        high[axis] = binary("arith.addi", at[rank], 1)
        pairs = [(_element(x, high), _element(x, low)) for x in tensors]
        (swaps,) = _on_scalars(op.regions[0], [value for pair in pairs for value in pair])

        def swapped() -> list[Native]:
            return [
                _with(_with(x, low, a), high, b) for x, (a, b) in zip(tensors, pairs, strict=True)
            ]

        return _if(swaps, [x.type for x in tensors], swapped, lambda: tensors)

    return _loops([*counts, neighbours], inputs, order)


def _while(op: Any) -> list[Native]:
    types = [value.type for value in op.operands]
    loop = _make("scf.while", op.operands, types)
    test = loop.regions[0].blocks.append(*types)
    with ir.InsertionPoint(test):
        (goes_on,) = inline(op.regions[0], test.arguments)
        _make("scf.condition", [_element(goes_on), *test.arguments])
    _fill(loop.regions[1], types, lambda *carried: inline(op.regions[1], carried))
    return list(loop.results)


def _branch(op: Any, first: int = 0) -> list[Native]:
    """An `if`, or a `case`, whose last branch also takes any index that is out of range."""
    if first == len(op.regions) - 1:
        return inline(op.regions[first])
    chosen = _element(op.operands[0])
    if op.name == "stablehlo.case":
        chosen = compare("eq", _as_index(chosen), index_value(first))
    types = [value.type for value in op.results]
    return _if(chosen, types, lambda: inline(op.regions[first]), lambda: _branch(op, first + 1))


LOWERINGS: dict[str, Callable[[Any], list[Native]]] = {
    "stablehlo.scatter": _scatter,
    "stablehlo.sort": _sort,
    "stablehlo.while": _while,
    "stablehlo.if": _branch,
    "stablehlo.case": _branch,
    "stablehlo.optimization_barrier": lambda op: list(op.operands),
}


def lower_to_loops(op: Any) -> None:
    with before(op):
        replace(op, LOWERINGS[op.name](op))
