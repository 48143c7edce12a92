"""For each op that upstream can distribute: a copy of it for one piece of its result.

A rule makes the copy with the old operands, and says which piece of each operand it needs.
It raises `LeftAlone` where upstream would fail or be wrong.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from workbench.ir.bindings import ir
from workbench.layouts import Attribute, LayoutAttribute, SliceAttribute
from workbench.layouts.ownership import Numbers
from workbench.layouts.xegpu import derived
from workbench.passes import building as build
from workbench.passes.building import LeftAlone
from workbench.passes.xegpu.distribution.piece import Piece

_DPAS_DEPTH_BITS = 256
_LANE_BITS = 32


@dataclass
class Copy:
    op: Any
    needs: dict[int, Piece] = field(default_factory=dict)
    """By the operand's position."""
    taker: Any = None
    """The op that has those operands, if it is not `op`."""


Rule = Callable[[Any, Piece], Copy]
_RULES: dict[str, Rule] = {}


def _rule(*names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        _RULES.update(dict.fromkeys(names, function))
        return function

    return register


def rule_for(op: Any) -> Rule | None:
    is_elementwise = op.name.startswith(("arith.", "math.")) and len(op.results) == 1
    return _RULES.get(op.name, _elementwise if is_elementwise else None)


def native(attribute: Attribute) -> Any:
    return ir.Attribute.parse(str(derived.distributable(attribute)))


def laid_out(value: Any, attribute: Attribute) -> Any:
    value.owner.attributes["layout_result_0"] = native(attribute)
    return value


def _copied(
    op: Any, piece: Piece, operands: Sequence[Any] | None = None, name: str = "", **more: Any
) -> Any:
    attributes = build.attributes_of(op)
    operands = op.operands if operands is None else operands
    result = None
    if len(op.results):
        result = build.vector_type(piece.shape, op.result.type.element_type)
        more["layout_result_0"] = more.get("layout_result_0", native(piece.attribute))
    made = build.emit(name or op.name, operands, result, **attributes | more)
    return made if result is None else build.producer(made)


@_rule("vector.fma")
def _elementwise(op: Any, piece: Piece) -> Copy:
    # Upstream distributes neither vector.fma nor a select on a scalar condition.
    copy = _copied(op, piece, name="math.fma" if op.name == "vector.fma" else "")
    needs = {at: piece for at, operand in enumerate(op.operands) if build.is_vector(operand)}
    if 0 not in needs:
        with build.before(copy):
            everywhere = build.broadcast(op.operands[0], piece.shape)
        copy.operands[0] = laid_out(everywhere, derived.without_spare_owners(piece.layout))
    return Copy(copy, needs)


@_rule("arith.constant")
def _constant(op: Any, piece: Piece) -> Copy:
    if not build.is_splat(op.result):
        raise LeftAlone("its elements differ")
    type_ = build.vector_type(piece.shape, op.result.type.element_type)
    splat = ir.DenseElementsAttr.get_splat(type_, op.attributes["value"].get_splat_value())
    return Copy(_copied(op, piece, value=splat))


@_rule("vector.step")
def _step(op: Any, piece: Piece) -> Copy:
    copy = _copied(op, piece)
    if not (start := piece.origin[0]):
        return Copy(copy)
    shift = laid_out(build.broadcast(start, piece.shape), piece.attribute)
    shifted = laid_out(build.binary("arith.addi", copy.result, shift), piece.attribute)
    return Copy(build.producer(shifted))


@_rule("vector.create_mask", "vector.constant_mask")
def _mask(op: Any, piece: Piece) -> Copy:
    limits = zip(build.mask_limits(op.result) or [], piece.origin, strict=True)
    operands = [build.index_value(build.add(limit, -start)) for limit, start in limits]
    type_ = build.vector_type(piece.shape, op.result.type.element_type)
    mask = laid_out(build.emit("vector.create_mask", operands, type_), piece.attribute)
    return Copy(build.producer(mask))


def _added_unit_axes(source: Numbers, result: Numbers) -> list[int] | None:
    """The axes of size 1 that a shape_cast adds, matched as upstream does; None if it does more."""
    added, remaining = [], list(source)
    for axis, size in enumerate(result):
        if remaining and remaining[0] == size:
            remaining.pop(0)
        elif size == 1:
            added.append(axis)
        else:
            return None
    return None if remaining or not source else added


@_rule("vector.shape_cast")
def _shape_cast(op: Any, piece: Piece) -> Copy:
    added = _added_unit_axes(build.shape_of(op.operands[0]), build.shape_of(op.result))
    if added is None:
        raise LeftAlone("it does more than add axes of size 1")
    units = [axis for axis, size in enumerate(piece.shape) if size == 1]
    is_adjusted = build.producer_name(op.operands[0]) in (
        "vector.broadcast",
        "vector.multi_reduction",
    )
    if piece.stretched and units == added and not is_adjusted:
        if isinstance(piece.attribute, SliceAttribute):  # there, upstream narrows the wrong axes
            piece = piece.plain()
        source = piece.without(added)
        return Copy(_copied(op, piece, layout_operand_0=native(source.attribute)), {0: source})
    # Upstream adds axes only on the way to a broadcast, but it will move axes that are there.
    piece = piece.plain()
    leading = piece.permuted(
        added + [axis for axis in range(len(piece.shape)) if axis not in added]
    )
    layout = native(derived.without_spare_owners(leading.layout))
    widened = _copied(op, leading, name="vector.broadcast", layout_result_0=layout)
    moved = widened if leading.shape == piece.shape else _copied(op, piece, [widened.result])
    return Copy(moved, {0: piece.without(added)}, widened)


@_rule("vector.broadcast")
def _broadcast(op: Any, piece: Piece) -> Copy:
    copy = _copied(op, piece, layout_result_0=native(derived.without_spare_owners(piece.layout)))
    (source,) = op.operands
    if not build.is_vector(source) or not (shape := build.shape_of(source)):
        return Copy(copy)
    units = {axis: 1 for axis, size in enumerate(shape) if size == 1}
    need = piece.without(range(len(piece.shape) - len(shape))).whole_along(units)
    if build.producer_name(source) == "vector.shape_cast" and need.shape != piece.shape:
        # It keeps the full layout, so that its own operand is a slice of that very layout.
        return Copy(copy, {0: replace(need, stretched=True)})
    return Copy(copy, {0: need.plain()})


@_rule("vector.transpose")
def _transpose(op: Any, piece: Piece) -> Copy:
    if piece.needs_slice:
        raise LeftAlone("its result needs a slice")
    permutation = build.integers(op.attributes["permutation"])
    if any(permutation[to] != axis for axis, to in enumerate(permutation)):
        raise LeftAlone("it does more than swap axes in pairs")
    source = piece.permuted(permutation)
    order = source.attribute.root.order
    result = replace(piece.attribute.root, order=order and piece.attribute.root.fastest_first)
    if order and result.order != tuple(order[axis] for axis in permutation):
        raise LeftAlone("upstream would number the subgroups of its operand differently")
    layouts = {"layout_result_0": native(result), "layout_operand_0": native(source.attribute)}
    return Copy(_copied(op, piece, **layouts), {0: source})


@_rule("vector.multi_reduction")
def _reduction(op: Any, piece: Piece) -> Copy:
    root, shape = piece.attribute.root, build.shape_of(op.operands[0])
    dims = tuple(sorted(build.integers(op.attributes["reduction_dims"])))
    if root.rank != len(shape) or piece.attribute.axes != SliceAttribute(root, dims).axes:
        raise LeftAlone("the layout of its result is no slice along the axes that it reduces")
    if root.sg_layout and any(root.sg_layout[dim] > 1 for dim in dims):
        raise LeftAlone("it reduces across subgroups")
    whole = {dim: shape[dim] for dim in dims}
    source = derived.with_data(root, "sg_data", whole)
    starts, sizes = iter(piece.origin), iter(piece.shape)
    origin = tuple(0 if axis in dims else next(starts) for axis in root.axes)
    source_shape = tuple(whole.get(axis) or next(sizes) for axis in root.axes)
    copy = _copied(op, piece, layout_result_0=native(SliceAttribute(source, dims)))
    return Copy(copy, {0: Piece(source, origin, source_shape), 1: piece})


@_rule("xegpu.dpas")
def _dpas(op: Any, piece: Piece) -> Copy:
    left, right = (build.shape_of(operand) for operand in list(op.operands)[:2])
    if len(left) != 2 or len(right) != 2 or not isinstance(piece.attribute, LayoutAttribute):
        raise LeftAlone("it is not a product of plain matrices")
    bits, depth = op.operands[0].type.element_type.width, left[1]
    needs = dict.fromkeys(range(len(op.operands)), piece)
    for operand, axis, lane_bits in ((0, 1, _LANE_BITS // 2), (1, 0, _LANE_BITS)):
        attribute: Attribute = piece.attribute
        sizes = (depth, min(depth, _DPAS_DEPTH_BITS // bits), max(1, lane_bits // bits))
        for name, size in zip(("sg_data", "inst_data", "lane_data"), sizes, strict=True):
            attribute = derived.with_data(attribute, name, {axis: size})
        needs[operand] = replace(piece.whole_along({axis: depth}), attribute=attribute)
    a, b, cd = (native(need.attribute) for need in (needs[0], needs[1], piece))
    return Copy(_copied(op, piece, layout_a=a, layout_b=b, layout_cd=cd), needs)


def require_distributable(access: Any, piece: Piece) -> None:
    """Raises `LeftAlone` unless upstream can distribute this load or store."""
    operands = list(access.operands)
    moved = build.shape_of(access.result if len(access.results) else operands.pop(0))
    if access.name.endswith("_nd"):
        _require_descriptor(operands[0], "xegpu.create_nd_tdesc", piece)
        if "const_offsets" not in access.attributes:
            raise LeftAlone("its offsets are in the descriptor")
        block = tuple(ir.ShapedType(operands[0].type).shape)
        if "transpose" in access.attributes or block != moved:
            raise LeftAlone("it transposes or packs the block")
    elif not build.is_vector(operands[-1]) or build.shape_of(operands[-1]) != moved:
        raise LeftAlone("it moves a chunk at each offset")
    elif is_descriptor(operands[0]):
        _require_descriptor(operands[0], "xegpu.create_tdesc", piece)


@_rule("xegpu.load", "xegpu.store")
def _scattered(op: Any, piece: Piece) -> Copy:
    require_distributable(op, piece)
    laid = [at for at, v in enumerate(op.operands) if build.is_vector(v) or is_descriptor(v)]
    return Copy(_copied(op, piece, layout=native(piece.attribute)), dict.fromkeys(laid, piece))


@_rule("xegpu.load_nd", "xegpu.store_nd")
def _block(op: Any, piece: Piece) -> Copy:
    require_distributable(op, piece)
    leading = list(op.operands)[: 1 if len(op.results) else 2]
    starts = build.unmixed_indices(
        list(op.operands)[len(leading) :], op.attributes["const_offsets"]
    )
    dynamic, static = build.mixed_indices(list(map(build.add, starts, piece.origin)))
    layout = native(piece.attribute)
    copy = _copied(op, piece, leading + dynamic, layout=layout, const_offsets=static)
    anywhere = replace(piece, origin=(0,) * len(piece.origin))
    return Copy(copy, {0: piece, len(leading) - 1: anywhere})


def is_descriptor(value: Any) -> bool:
    return str(value.type).startswith("!xegpu.tensor_desc")


def _require_descriptor(value: Any, maker: str, piece: Piece) -> None:
    if build.producer_name(value) != maker:
        raise LeftAlone(f"its descriptor does not come straight from {maker}")
    if piece.needs_slice:
        raise LeftAlone("a descriptor cannot carry a slice")


@_rule("xegpu.create_tdesc", "xegpu.create_nd_tdesc")
def _descriptor(op: Any, piece: Piece) -> Copy:
    encoding = re.findall(r"#xegpu\.\w+_tdesc_attr<[^>]*>", str(op.result.type))
    contents = "x".join(map(str, [*piece.shape, ir.ShapedType(op.result.type).element_type]))
    parts = ", ".join([contents, *encoding, str(native(piece.attribute))])
    type_ = ir.Type.parse(f"!xegpu.tensor_desc<{parts}>")
    copy = build.producer(build.emit(op.name, op.operands, type_, **build.attributes_of(op)))
    return Copy(copy, {1: piece} if op.name == "xegpu.create_tdesc" else {})
