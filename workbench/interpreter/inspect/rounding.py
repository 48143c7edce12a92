"""Which outputs float arithmetic can reach, with its narrowest type and its fast-math flags.

It follows values through calls, regions and buffers without regard to order, so it may blame a
result that arithmetic never reaches, and never clears one that it does.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import ml_dtypes

from workbench.interpreter.engine.definitions import Definition
from workbench.ir.attributes import SymbolRef
from workbench.ir.model import Op, Value
from workbench.ir.syntax import body_of
from workbench.ir.types import (
    FLOAT_DTYPES,
    ComplexType,
    DialectType,
    MemRefType,
    TensorType,
    element_of,
)
from workbench.runs.convention import Convention
from workbench.runs.entry import callee_of
from workbench.runs.result import Key

OUTPUT = ("output", 0)
_ANY_BUFFER = "a buffer that is reached through a bare address"
_ALL_FLAGS = frozenset({"reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"})
_Origins = tuple[dict[Key, str], dict[Key, frozenset[str]]]
_known: dict[Op, _Origins] = {}
_MOST_KNOWN = 64


def float_origins(convention: Convention, ops: Mapping[Op, Definition]) -> _Origins:
    """`Run.rounding` and `Run.fast_math`. `ops` are all that the entry can reach."""
    if (found := _known.get(convention.function)) is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        found = _known[convention.function] = _float_origins(convention, ops)
    return dict(found[0]), dict(found[1])


def fast_math_flags(op: Op) -> frozenset[str]:
    given = op.attributes.get("fastmath") or op.attributes.get("fastmathFlags")
    words = frozenset(re.findall(r"\w+", body_of(given.text))) if given else frozenset()
    return _ALL_FLAGS if "fast" in words else _ALL_FLAGS & words


def _float_origins(convention: Convention, ops: Mapping[Op, Definition]) -> _Origins:
    types: dict[str, list[Hashable]] = defaultdict(list)
    flagged: dict[frozenset[str], list[Hashable]] = defaultdict(list)
    for op, definition in ops.items():
        if definition.rounds and (name := _float_type(op)):
            types[name].append(op)
        if flags := fast_math_flags(op):
            flagged[flags].append(op)
    if not types and not flagged:
        return {}, {}
    flows, ends = _Flows(ops), _ends(convention) | {OUTPUT: [OUTPUT]}
    for symbol in filter(None, map(_global_used_by, ops)):
        ends["global", f"@{symbol.path[-1]}"] = [symbol, _ANY_BUFFER]

    def reached_by(sources: list[Hashable]) -> list[Key]:
        reached = flows.reached_from(sources)
        return [key for key, nodes in ends.items() if not reached.isdisjoint(nodes)]

    rounding: dict[Key, str] = {}
    for name in sorted(types, key=_precision, reverse=True):
        rounding |= dict.fromkeys(reached_by(types[name]), name)
    fast_math: dict[Key, frozenset[str]] = {}
    for flags, sources in flagged.items():
        fast_math |= {key: flags.union(fast_math.get(key, ())) for key in reached_by(sources)}
    return rounding, fast_math


def _global_used_by(op: Op) -> SymbolRef | None:
    symbol = op.attributes.get("name", op.attributes.get("global_name"))
    return symbol if isinstance(symbol, SymbolRef) else None


def _precision(name: str) -> int:
    return int(ml_dtypes.finfo(FLOAT_DTYPES[name]).nmant)


def _float_type(op: Op) -> str | None:
    for value in op.results or op.operands[::-1]:
        element = element_of(value.type)
        name = (element.part if isinstance(element, ComplexType) else element).text
        if name in FLOAT_DTYPES:
            return name
    return None


def _ends(convention: Convention) -> dict[Key, list[Any]]:
    function = convention.function
    parameters, returns = function.regions[0][0].arguments, _returns(function)
    lowered = function.name == "llvm.func"

    def buffer(index: int) -> list[Any]:
        return [*(parameters if lowered else [parameters[index]]), _ANY_BUFFER]

    inputs = enumerate(convention.original.inputs)
    ends: dict[Key, list[Any]] = {
        ("arg", i): buffer(i) for i, t in inputs if isinstance(t, MemRefType | DialectType)
    }
    for index, (kind, at) in enumerate(convention.results):
        values = [op.operands[0 if lowered else at] for op in returns if kind == "result"]
        ends["result", index] = values or buffer(at)
    return ends


def _returns(function: Op) -> list[Op]:
    return [op for op in function.children() if op.name.endswith(".return")]


class _Flows:
    """A graph in which data flows from an op's operands to the op, and on to what it makes."""

    def __init__(self, ops: Mapping[Op, Definition]) -> None:
        self._edges: dict[Hashable, list[Hashable]] = defaultdict(list)
        self._addresses: set[Value] = set()
        for op, definition in ops.items():
            self._add(op, definition)

    def reached_from(self, sources: Iterable[Hashable]) -> set[Hashable]:
        reached, pending = set(sources), list(sources)
        while pending:
            fresh = [node for node in self._edges.get(pending.pop(), ()) if node not in reached]
            reached.update(fresh)
            pending += set(fresh)
        return reached

    def _is_buffer(self, value: Value) -> bool:
        kind = element_of(value.type) if isinstance(value.type, TensorType) else value.type
        named = isinstance(kind, DialectType) and "token" not in kind.name
        return named or isinstance(kind, MemRefType) or value in self._addresses

    def _pass(self, sources: Sequence[Value], targets: Sequence[Value]) -> None:
        """By position from the right where the types allow, else from each to all."""
        count = min(len(sources), len(targets))
        pairs = list(zip(sources[::-1], targets[::-1], strict=False))
        if not count or any(source.type != target.type for source, target in pairs):
            pairs = [(source, target) for source in sources for target in targets]
        for source, target in pairs:
            self._edges[source].append(target)
            if self._is_buffer(source) and self._is_buffer(target):
                self._edges[target].append(source)

    def _add(self, op: Op, definition: Definition) -> None:
        edges = self._edges
        callee = callee_of(op) if "callee" in op.attributes or "kernel" in op.attributes else None
        if callee and callee.regions[0]:
            count = len(getattr(callee.attributes["function_type"], "inputs", ())) or None
            self._pass(op.operands, callee.regions[0][0].arguments[:count])
            for exit_ in _returns(callee):
                self._pass(exit_.operands, op.results)
            return
        if op.name in ("scf.for", "affine.for"):
            carried = op.regions[0][0].arguments[1:]
            for values in (op.operands, op.regions[0][0].ops[-1].operands) if carried else ():
                self._pass(values, carried)
            self._pass(carried, op.results)
            return
        if definition.terminator and not (op.successors or op.regions):
            return
        blocks = [block for region in op.regions for block in region]
        inner = [value for block in blocks + op.successors for value in block.arguments]
        inputs = op.operands + [v for block in blocks for o in block.ops[-1:] for v in o.operands]
        for value in inputs:
            edges[value].append(op)
        edges[op] += op.results + inner
        if op.name.startswith("scf.") and op.name != "scf.if":
            for child in op.walk():  # reductions and parallel inserts reach the loop's results
                edges[child] += (
                    op.results if child.name.endswith(("reduce", "insert_slice")) else []
                )
        if callee or "print" in op.name:
            edges[op].append(OUTPUT)
        if name := _global_used_by(op):
            for result in op.results:
                edges[result].append(name)
                edges[name].append(result)
        buffers = [value for value in inputs if self._is_buffer(value)]
        takes_address = "pointer_as_index" in op.name or op.name == "llvm.ptrtoint"
        if takes_address or (definition.elementwise and buffers):
            self._addresses.update(op.results)
        for made in filter(self._is_buffer, op.results + inner):
            edges[made] += buffers
        if callee or "atomic" in op.name or not (op.results or op.name.startswith(("scf", "cf"))):
            outputs = op.operand_groups()[1] if _has_outputs(op) else buffers
            edges[op] += outputs or [_ANY_BUFFER] * ("store" in op.name)
        elif op.name == "gpu.memcpy":
            edges[op] += buffers


def _has_outputs(op: Op) -> bool:
    return op.name.startswith("linalg.") and "operandSegmentSizes" in op.attributes
