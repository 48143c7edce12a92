"""Estimates how many terms a program's longest float sum has, which bounds what reordering does."""

import math
import re
from collections.abc import Iterator

from workbench.ir.affine import AffineMap
from workbench.ir.model import Op, Value
from workbench.ir.types import IntegerType, element_of

_REDUCES = re.compile(
    r"matmul|matvec|vecmat|mmt4d|dot|contract|dpas|conv(_|olution)|pool|reduc|softmax|scan|fft"
)
_ADDS = re.compile(r"addf|subf|mulf|fma|fadd|fmul|outerproduct|atomic|hlo\.(add|sub|mul)")
# Passes expand these into formulas, whose steps each round and may cancel.
_EXPANDED = re.compile(r"math\.(a?(sin|cos|tan)h|tan|erf|powf|fpowi)|chlo\.|complex\.(div|pow|tan)")
_EXPANSION_ROUNDINGS = 8
_LOOPS = (
    "stablehlo.while",
    "stablehlo.scatter",
    "scf.for",
    "scf.while",
    "scf.parallel",
    "scf.forall",
    "affine.for",
    "affine.parallel",
)


def longest_sum(module: Op, dynamic_size: int) -> int:
    """`dynamic_size` stands in for the sizes and trip counts that only a run knows."""
    longest = 1
    roundings: dict[Value, int] = {}  # on the longest way to each value, for unrolled sums
    for op in module.walk():
        if op.successors or "atomic" in op.name:
            longest = max(longest, dynamic_size)
        depth = max((roundings.get(value, 0) for value in op.operands), default=0)
        is_float = any(not isinstance(element_of(v.type), IntegerType) for v in op.operands)
        if is_float and (_is_reduction(op) or _ADDS.search(op.name)):
            own = _terms(op, dynamic_size) if _is_reduction(op) else 1
            depth += own
            longest = max(longest, depth, own * max(_trip_counts(op, dynamic_size), default=1))
        elif _EXPANDED.match(op.name):
            depth += _EXPANSION_ROUNDINGS
            longest = max(longest, depth)
        roundings.update(dict.fromkeys(op.results, depth))
    return longest


def _is_reduction(op: Op) -> bool:
    return bool(_REDUCES.search(op.name)) or "reduction" in str(op.attributes.get("iterator_types"))


def _terms(op: Op, dynamic_size: int) -> int:
    def sizes(value: Value) -> list[int]:
        return [size or dynamic_size for size in getattr(value.type, "shape", None) or ()]

    result = math.prod(sizes((op.results or op.operands)[-1]))
    inputs = [sizes(value) for value in op.operands[:2]]
    if re.search("matmul|dpas", op.name) and "reduce" not in op.name and inputs[0]:
        return max(inputs[0][-2:])
    longest_axis = max((size for shape in inputs for size in shape), default=1)
    return max(longest_axis, *(math.prod(shape) // max(result, 1) for shape in inputs))


def _trip_counts(op: Op, dynamic_size: int) -> Iterator[int]:
    """Of the loops around it that can carry a sum: in a result, or through a buffer."""
    for loop in op.ancestors():
        if loop.name in _LOOPS and (loop.results or _updates_a_buffer(loop)):
            yield _static_trips(loop) or dynamic_size


def _updates_a_buffer(loop: Op) -> bool:
    """Whether it writes to a place that its own counter does not plainly move."""
    counters = set(loop.regions[0][0].arguments)
    writes = (op for op in loop.walk() if re.search("store|write|linalg", op.name))
    return any(counters.isdisjoint(op.operands) for op in writes)


def _static_trips(loop: Op) -> int | None:
    if loop.name == "scf.for":
        owners = [value.owner for value in loop.operands[:3]]
        bounds = [
            owner.attributes.get("value") if isinstance(owner, Op) else None for owner in owners
        ]
    elif loop.name == "affine.for":
        maps: list[AffineMap] = [loop.attributes[f"{end}BoundMap"] for end in ("lower", "upper")]
        bounds = [None if each.dims or each.symbols else each.evaluate(())[0] for each in maps]
        bounds.append(loop.attributes["step"])
    else:
        return None
    match bounds:
        case [int(lower), int(upper), int(step)] if step:
            return max(1, len(range(lower, upper, step)))
    return None
