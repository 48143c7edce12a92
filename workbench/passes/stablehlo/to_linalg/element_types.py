"""Makes implicit conversions explicit, and moves ops off the types that jaxlib lowers wrongly."""

from collections.abc import Callable, Iterable
from typing import Any

from workbench.ir.bindings import ir
from workbench.passes.building import after, attributes_of, before, emit, replace

_PRODUCTS = ("dot", "dot_general", "einsum", "convolution", "dynamic_conv")
_FIRST_INDEX = {"gather": 1, "dynamic_gather": 1, "dynamic_slice": 1, "dynamic_update_slice": 2}


def settle_types(op: Any) -> None:
    """Rewrites one StableHLO op, if it needs that."""
    if rule := _RULES.get(op.name.removeprefix("stablehlo.")):
        rule(op)


def _element(value: Any) -> Any:
    return value.type.element_type


def _with_element(type_: Any, element: Any) -> Any:
    return ir.RankedTensorType.get(type_.shape, element)


def _converted(value: Any, element: Any) -> Any:
    if _element(value) == element:
        return value
    return emit("stablehlo.convert", [value], _with_element(value.type, element))


def _convert_operands(op: Any, positions: Iterable[int], element: Any) -> None:
    with before(op):
        for position in positions:
            op.operands[position] = _converted(op.operands[position], element)


def _compute_result_in(op: Any, element: Any) -> None:
    """The op gives that type, which is then converted to the one that it gave."""
    result, declared = op.result, op.result.type
    if declared.element_type != element:
        result.set_type(_with_element(declared, element))
        with after(op):
            converted = emit("stablehlo.convert", [result], declared)
        result.replace_all_uses_except(converted, converted.owner.operation)


def _product(op: Any) -> None:
    """linalg would extend unsigned operands by their sign, and narrow floats before it sums."""
    result, operands = _element(op.result), [_element(op.operands[side]) for side in range(2)]
    floats = [type_ for type_ in (result, *operands) if isinstance(type_, ir.FloatType)]
    working = result
    if floats and not isinstance(result, ir.ComplexType):
        working = max(floats, key=lambda type_: type_.width)
    is_extended_rightly = [
        t in floats and working in floats and t.width < working.width for t in operands
    ]
    _convert_operands(op, [side for side in range(2) if not is_extended_rightly[side]], working)
    _compute_result_in(op, working)


def _reduction(op: Any) -> None:
    """Inputs and initial values take the types of the body, which may be wider."""
    for position, result in enumerate(op.results):
        _convert_operands(op, [position, position + len(op.results)], _element(result))


def _scatter(op: Any) -> None:
    """Indices become signed, while their signedness is known; data takes the combiner's types."""
    count = len(op.results)
    for position, result in enumerate(op.results):
        _convert_operands(op, [position, position + count + 1], _element(result))
    if not _element(op.operands[count]).is_signless:
        _convert_operands(op, [count], ir.IntegerType.get_signless(64))


def _clamped_indices(op: Any) -> None:
    """An index of 2⁶³ or more must not turn negative. The way through f64 saturates it."""
    first = _FIRST_INDEX[op.name.removeprefix("stablehlo.")]
    if _element(op.operands[first]) == ir.IntegerType.get_unsigned(64):
        positions = [first] if "gather" in op.name else range(first, len(op.operands))
        for element in ir.F64Type.get(), ir.IntegerType.get_signless(64):
            _convert_operands(op, positions, element)


def _iota(op: Any) -> None:
    """jaxlib counts in an integer as wide as the float, which wraps before the float is full."""
    if isinstance(element := _element(op.result), ir.FloatType) and element.width < 32:
        _compute_result_in(op, ir.IntegerType.get_signless(64))


def _needs_infinity(op: Any) -> None:
    """jaxlib's formula relies on an infinity, which most floats of 8 bits or fewer lack."""
    if isinstance(element := _element(op.operands[0]), ir.FloatType) and element.width <= 8:
        _convert_operands(op, [0], ir.F32Type.get())
        if _element(op.result) == element:
            _compute_result_in(op, ir.F32Type.get())


def _add(op: Any) -> None:
    """The sum of booleans is their `or`."""
    if _element(op.result) == ir.IntegerType.get_signless(1):
        with before(op):
            replace(op, [emit("stablehlo.or", op.operands, op.result.type, **attributes_of(op))])


_RULES: dict[str, Callable[[Any], None]] = {
    **dict.fromkeys(_PRODUCTS, _product),
    **dict.fromkeys(("reduce", "reduce_window"), _reduction),
    **dict.fromkeys(_FIRST_INDEX, _clamped_indices),
    **dict.fromkeys(("iota", "dynamic_iota"), _iota),
    **dict.fromkeys(("is_finite", "logistic", "reduce_precision"), _needs_infinity),
    "scatter": _scatter,
    "add": _add,
}
