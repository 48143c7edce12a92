"""Builds and walks native IR, for passes. Ops go to the current `ir.InsertionPoint`.

An `Index` is a Python int or a value of type `index`; arithmetic on them folds what it can.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import Any

from workbench.ir.bindings import ir

Index = Any
_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


class LeftAlone(Exception):
    """An op cannot be rewritten. The message says why, and becomes a remark."""


def nested_ops(op: Any) -> list[Any]:
    """All ops inside `op`, in the order of the text."""
    found = []

    def collect(inner: Any) -> Any:
        found.append(inner)
        return ir.WalkResult.ADVANCE

    op.operation.walk(collect, ir.WalkOrder.PRE_ORDER)
    return found[1:]


def ancestors(op: Any) -> Iterator[Any]:
    while (op := op.operation.parent) is not None:
        yield op


def producer(value: Any) -> Any:
    """The op that defines the value, or None for a block argument."""
    return None if isinstance(value.owner, ir.Block) else value.owner.operation


def producer_name(value: Any) -> str:
    op = producer(value)
    return "" if op is None else str(op.name)


def has_uses(value: Any) -> bool:
    return any(True for _ in value.uses)


def is_used(op: Any) -> bool:
    return any(map(has_uses, op.results))


def attributes_of(op: Any) -> dict[str, Any]:
    return {name: op.attributes[name] for name in op.attributes}


def integers(attribute: Any) -> list[int]:
    """Of a dense array, or an array of integer attributes."""
    return [int(getattr(item, "value", item)) for item in attribute]


def operand_groups(op: Any) -> list[list[Any]]:
    ends = accumulate(op.attributes["operandSegmentSizes"], initial=0)
    operands = list(op.operands)
    return [operands[start:end] for start, end in pairwise(ends)]


def is_vector(value: Any) -> bool:
    return isinstance(value.type, ir.VectorType)


def is_splat(value: Any) -> bool:
    if producer_name(value) != "arith.constant":
        return False
    elements = producer(value).attributes["value"]
    return isinstance(elements, ir.DenseElementsAttr) and bool(elements.is_splat)


def shape_of(value: Any) -> tuple[int, ...]:
    return tuple(value.type.shape)


@contextmanager
def before(op: Any) -> Iterator[None]:
    """New ops go before `op`, and take its location."""
    with ir.InsertionPoint(op), op.location:
        yield


@contextmanager
def after(op: Any) -> Iterator[None]:
    with ir.InsertionPoint.after(op), op.location:
        yield


def emit(name: str, operands: Sequence[Any] = (), result: Any = None, /, **attributes: Any) -> Any:
    """Makes an op, and gives its result if it has that one `result` type, else the op."""
    results = [] if result is None else [result]
    op = ir.Operation.create(name, results, list(operands), attributes)
    return op.operation if result is None else op.result


def emit_grouped(name: str, groups: Sequence[Sequence[Any]], result: Any, **attributes: Any) -> Any:
    """`emit`, for an op with `operandSegmentSizes`."""
    sizes = ir.DenseI32ArrayAttr.get([len(group) for group in groups])
    operands = [operand for group in groups for operand in group]
    return emit(name, operands, result, operandSegmentSizes=sizes, **attributes)


def replace(op: Any, values: Sequence[Any] = ()) -> None:
    """Puts `values` in place of the op's results. Erases it, and constants that only it used."""
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    feeders = {producer(operand) for user in (op, *nested_ops(op)) for operand in user.operands}
    trivial = ("arith.constant", "ub.poison", "vector.create_mask", "vector.constant_mask")
    inside = set(nested_ops(op))
    feeders = {found for found in feeders - inside if found is not None and found.name in trivial}
    op.erase()
    for feeder in feeders:
        if not is_used(feeder):
            feeder.erase()


def vector_type(shape: Sequence[int], element: Any) -> Any:
    return ir.VectorType.get(list(shape), element)


def i64_array(numbers: Sequence[int]) -> Any:
    return ir.DenseI64ArrayAttr.get(list(numbers))


def i64(number: int) -> Any:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), number)


def constant(number: float, type_: Any) -> Any:
    """A scalar or splat constant."""
    is_shaped = isinstance(type_, ir.VectorType)
    element = type_.element_type if is_shaped else type_
    if isinstance(element, ir.IntegerType) and not element.is_signless:
        signless = ir.IntegerType.get_signless(element.width)  # arith has no other constants
        value = constant(number, vector_type(type_.shape, signless) if is_shaped else signless)
        cast = "vector.bitcast" if is_shaped else "builtin.unrealized_conversion_cast"
        return emit(cast, [value], type_)
    is_float = isinstance(element, ir.FloatType)
    value = (ir.FloatAttr if is_float else ir.IntegerAttr).get(element, number)
    if is_shaped:
        value = ir.DenseElementsAttr.get_splat(type_, value)
    return emit("arith.constant", [], type_, value=value)


def mask_type(shape: Sequence[int]) -> Any:
    return vector_type(shape, ir.IntegerType.get_signless(1))


def all_true(shape: Sequence[int]) -> Any:
    return constant(1, mask_type(shape))


def folded(value: Index) -> Index:
    """The int, if the value is a constant."""
    if not isinstance(value, int) and producer_name(value) == "arith.constant":
        return int(producer(value).attributes["value"].value)
    return value


def index_value(index: Index) -> Any:
    return constant(index, ir.IndexType.get()) if isinstance(index, int) else index


def mixed_indices(indices: Sequence[Index]) -> tuple[list[Any], Any]:
    """The operands and the static array by which ops like `memref.subview` take indices."""
    dynamic = ir.ShapedType.get_dynamic_size()
    values = [index for index in indices if not isinstance(index, int)]
    return values, i64_array([index if isinstance(index, int) else dynamic for index in indices])


def unmixed_indices(values: Sequence[Any], static: Any) -> list[Index]:
    remaining, dynamic = iter(values), ir.ShapedType.get_dynamic_size()
    return [next(remaining) if number == dynamic else number for number in static]


def binary(name: str, left: Any, right: Any) -> Any:
    left, right = index_value(left), index_value(right)
    return emit(name, [left, right], left.type)


def add(*terms: Index) -> Index:
    known = [folded(term) for term in terms]
    number = sum(term for term in known if isinstance(term, int))
    values = [term for term in known if not isinstance(term, int)]
    return combined("arith.addi", [*values, number] if number else values) if values else number


def multiply(left: Index, right: Index) -> Index:
    left, right = folded(left), folded(right)
    if isinstance(left, int):
        left, right = right, left
    if isinstance(left, int):
        return left * right
    if isinstance(right, int) and right in (0, 1):
        return left if right else 0
    return binary("arith.muli", left, right)


def combined(name: str, values: Sequence[Any]) -> Any:
    """The values joined by a binary op, as a balanced tree."""
    if len(values) == 1:
        return values[0]
    half = (len(values) + 1) // 2
    return binary(name, combined(name, values[:half]), combined(name, values[half:]))


def compare(predicate: str, left: Any, right: Any) -> Any:
    result = mask_type(shape_of(left)) if is_vector(left) else ir.IntegerType.get_signless(1)
    return emit("arith.cmpi", [left, right], result, predicate=i64(_PREDICATES.index(predicate)))


def step(size: int) -> Any:
    return emit("vector.step", [], vector_type([size], ir.IndexType.get()))


def broadcast(value: Any, shape: Sequence[int]) -> Any:
    """A vector, scalar or int (an index) as a vector of that shape. Constants become splats."""
    if isinstance(value, int):
        return constant(value, vector_type(shape, ir.IndexType.get()))
    if is_vector(value):
        result = vector_type(shape, value.type.element_type)
        return value if value.type == result else emit("vector.broadcast", [value], result)
    result = vector_type(shape, value.type)
    if producer_name(value) == "arith.constant":
        splat = ir.DenseElementsAttr.get_splat(result, producer(value).attributes["value"])
        return emit("arith.constant", [], result, value=splat)
    return emit("vector.broadcast", [value], result)


def reshape(value: Any, shape: Sequence[int]) -> Any:
    result = vector_type(shape, value.type.element_type)
    return value if value.type == result else emit("vector.shape_cast", [value], result)


def transpose(value: Any, permutation: Sequence[int]) -> Any:
    if list(permutation) == sorted(permutation):
        return value
    result = vector_type([shape_of(value)[axis] for axis in permutation], value.type.element_type)
    return emit("vector.transpose", [value], result, permutation=i64_array(permutation))


def spread(value: Any, axes: Sequence[int], shape: Sequence[int]) -> Any:
    """A vector of `shape`, along whose axes `axes` lie the axes of `value`, in any order."""
    value = transpose(value, sorted(range(len(axes)), key=axes.__getitem__))
    thin = [size if axis in axes else 1 for axis, size in enumerate(shape)]
    return broadcast(reshape(value, thin), shape)


def extract(value: Any, position: Sequence[int]) -> Any:
    element, rest = value.type.element_type, shape_of(value)[len(position) :]
    result = vector_type(rest, element) if rest else element
    return emit("vector.extract", [value], result, static_position=i64_array(position))


def insert(part: Any, whole: Any, position: Sequence[int]) -> Any:
    return emit("vector.insert", [part, whole], whole.type, static_position=i64_array(position))


def _boxed(numbers: Sequence[int]) -> Any:
    return ir.ArrayAttr.get([i64(number) for number in numbers])


def extract_slice(value: Any, origin: Sequence[int], shape: Sequence[int]) -> Any:
    if shape_of(value) == tuple(shape):
        return value
    return emit(
        "vector.extract_strided_slice",
        [value],
        vector_type(shape, value.type.element_type),
        offsets=_boxed(origin),
        sizes=_boxed(shape),
        strides=_boxed([1] * len(shape)),
    )


def insert_slice(part: Any, whole: Any, origin: Sequence[int]) -> Any:
    if part.type == whole.type:
        return part
    offsets, strides = _boxed(origin), _boxed([1] * len(shape_of(part)))
    name = "vector.insert_strided_slice"
    return emit(name, [part, whole], whole.type, offsets=offsets, strides=strides)


def assembled(parts: Mapping[Any, Any], shape: Sequence[int]) -> Any:
    """A vector with each part at its origin, which is its key, and zeros elsewhere."""
    first = next(iter(parts.values()))
    if shape_of(first) == tuple(shape):
        return first
    whole = constant(0, vector_type(shape, first.type.element_type))
    for origin, part in parts.items():
        whole = insert_slice(part, whole, origin)
    return whole


def mask_limits(mask: Any) -> list[Index] | None:
    """For a box-shaped mask, its size along each axis."""
    name, op = producer_name(mask), producer(mask)
    if name == "vector.constant_mask":
        return integers(op.attributes["mask_dim_sizes"])
    return list(op.operands) if name == "vector.create_mask" else None
