"""What kind of float arithmetic a function does, which bounds what a right pass can change."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import ml_dtypes

from workbench.check.constants import constants_of
from workbench.interpreter.engine.definitions import definition_of
from workbench.interpreter.inspect.rounding import fast_math_flags
from workbench.ir.affine import AffineMap
from workbench.ir.model import Op, Value
from workbench.ir.types import FLOAT_DTYPES, ComplexType, FloatType, element_of
from workbench.running.seeded_inputs import takes_pointers
from workbench.runs.entry import callee_of
from workbench.runs.reach import ops_reached_from

_REDUCES = re.compile(
    r"matmul|matvec|vecmat|mmt4d|dot|contract|dpas|conv(_|olution|\dd)|pool|reduc|softmax|scan|fft"
    r"|tosa\.resize"
)
_ADDS = re.compile(r"addf|subf|mulf|fma|fadd|fmul|outerproduct|atomic|(hlo|tosa)\.(add|sub|mul)")
# Passes expand these into formulas, whose steps each round and may cancel.
_EXPANDED = re.compile(
    r"math\.(a?(sin|cos|tan)h|tan|erf|powf|fpowi)|chlo\.|complex\.(div|pow|tan|sin|cos|exp)"
    r"|tosa\.(sigmoid|tanh|erf|pow)"
)
_EXPANSION_ROUNDINGS = 8
_FEWEST_TERMS = 16
_LEAST_THREADS = 32
_FUNCTIONS = re.compile(
    r"[._](a?(sin|cos|tan)h?|a?sine|cosine|atan2|erfc?|exp\w*|log(?!ic)\w*|f?pow\w*|rsqrt|cbrt|sigmoid"
    r"|logistic|softmax|r?fft(2d)?)$|chlo\.|complex\.(abs|angle|div|sign|sqrt)|winograd|extern"
)
_JUMPS = re.compile(
    r"cmpf|fcmp|compare|floor|ceil|round|rint|trunc|fpto|sign|remf|frem|remainder|convert|bitcast|argm"
    r"|tosa\.(cast|equal|greater)"
)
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


@dataclass(frozen=True)
class Arithmetic:
    terms: int = 1
    """About how many terms its longest sum or chain of roundings has."""
    has_sums: bool = False
    """Whether a reduction or a loop adds up floats."""
    stalls: bool = False
    """Whether a sum is so long for its type that one more term may no longer change it."""
    has_functions: bool = False
    """Whether it uses elementary functions, which each library rounds in its own way."""
    has_formulas: bool = False
    """Whether passes expand one of those into a formula, whose steps may overflow."""
    has_jumps: bool = False
    """Whether it compares or rounds floats, so that a tiny change can make a large one."""
    picks_either_zero: bool = False
    """Whether an op may give either of 0 and -0."""
    has_open_results: bool = False
    """Whether an op leaves some results to the implementation."""
    constants: tuple[float, ...] = ()
    only_converts: bool = False
    """Whether all that rounds is a conversion, which has just one right result."""
    sums: tuple[tuple[float, int], ...] = ()
    """For each type in which it sums, the epsilon and the terms of the longest such sum."""
    chain: int = 1
    """The longest chain of roundings, with each loop's body counted once."""

    def terms_for(self, unit: float) -> float:
        """How many roundings by `unit` are as bad as its own. An f32 sum hardly moves an f16."""
        sums = (terms * min(own / unit, 1) ** 2 for own, terms in self.sums)
        return min(max(self.chain, _FEWEST_TERMS, max(sums, default=self.terms)), self.terms)


@lru_cache(maxsize=64)
def arithmetic_of(function: Op, dynamic_size: int) -> Arithmetic:
    """`dynamic_size` stands in for the sizes and trip counts that only a run knows."""
    ops = list(ops_reached_from(function))
    on_floats = [op for op in ops if any(map(_unit_of, op.operands))]
    has_branches = any(op.successors or "atomic" in op.name for op in ops)
    is_tiled = takes_pointers(function)
    longest, longest_sum, drift = 1, 1, 0.0
    sums: dict[float, int] = {}
    roundings: dict[Value, int] = {}  # on the longest way to each value, for unrolled sums
    for op in ops:
        depth = max((roundings.get(value, 0) for value in op.operands), default=0)
        unit = max(map(_unit_of, op.operands), default=0)
        if unit and (_is_reduction(op) or _ADDS.search(op.name)):
            own = _terms(op, dynamic_size) if _is_reduction(op) else 1
            trips = max([*_trip_counts(op, dynamic_size), dynamic_size if has_branches else 1])
            if is_tiled:  # the tiles of all trips together cover an array once
                trips = min(trips, -(-dynamic_size // own))
            depth += own + bool(re.search("fma|fmuladd", op.name))
            longest_sum = max(longest_sum, own * trips)
            summed_in = _unit_of((op.results or op.operands)[-1]) or unit
            sums[summed_in] = max(sums.get(summed_in, 1), own * trips)
            if _is_reduction(op) or "mul" not in op.name:
                drift = max(drift, own * trips * _unit_of((op.results or op.operands)[-1]))
        elif _EXPANDED.match(op.name):
            depth += _EXPANSION_ROUNDINGS
        longest = max(longest, depth)
        roundings.update(dict.fromkeys(op.results, depth))
    names = " ".join({f"{op.name}{op.attributes.get('kind', '')}" for op in on_floats})
    return Arithmetic(
        max(longest, longest_sum),
        longest_sum > 1,
        drift >= 1,
        any(_FUNCTIONS.search(op.name) or _calls_a_library(op) for op in on_floats),
        any(_EXPANDED.match(op.name) for op in on_floats),
        any(_JUMPS.search(op.name) for op in on_floats),
        bool(re.search(r"(max|min)num|tosa\.(reduce_)?(max|min|clamp)", names)),
        any(op.name in ("stablehlo.divide", "stablehlo.remainder") for op in ops),
        tuple(constants_of(function)[1]),
        all(_is_plain_conversion(op) for op in ops if _rounds(op)),
        tuple(sums.items()),
        longest,
    )


def _rounds(op: Op) -> bool:
    definition = definition_of(op.name)
    has_floats = any(map(_unit_of, op.results or op.operands))
    return has_floats and (definition is None or definition.rounds or _calls_a_library(op))


def _is_plain_conversion(op: Op) -> bool:
    return op.name in ("arith.truncf", "arith.extf") and not fast_math_flags(op)


def _unit_of(value: Value) -> float:
    """The epsilon of its float type; 0 if it holds no floats."""
    element = element_of(value.type)
    part = element.part if isinstance(element, ComplexType) else element
    if isinstance(part, FloatType) and part.text in FLOAT_DTYPES:
        return float(ml_dtypes.finfo(FLOAT_DTYPES[part.text]).eps)
    return 0


def _calls_a_library(op: Op) -> bool:
    callee = callee_of(op)
    kind = str(op.attributes.get("kind", op.attributes.get("fun", "")))
    is_declared = callee is not None and not callee.regions[0] and any(map(_unit_of, op.results))
    return is_declared or bool(re.search("exp|log|tanh|erf|pow", kind))


def _is_reduction(op: Op) -> bool:
    return bool(_REDUCES.search(op.name)) or "reduction" in str(op.attributes.get("iterator_types"))


def _terms(op: Op, dynamic_size: int) -> int:
    def sizes(value: Value) -> list[int]:
        return [size or dynamic_size for size in getattr(value.type, "shape", None) or ()]

    if op.name.startswith(("gpu.", "nvvm.")):  # one term from each thread
        return max(dynamic_size, _LEAST_THREADS)
    result = math.prod(sizes((op.results or op.operands)[-1]))
    inputs = [sizes(value) for value in op.operands[:2]]
    if re.search("matmul|dpas", op.name) and "reduce" not in op.name and inputs[0]:
        return max(inputs[0][-2:])
    if re.match(r"tosa\..*conv", op.name):  # each output channel has its own weights
        return math.prod(inputs[1]) // math.prod(sizes(op.results[0])[-1:])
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
