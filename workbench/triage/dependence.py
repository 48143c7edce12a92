"""The ops that an output depends on, through values, control and memory."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from workbench.explain.effects import has_effect, is_reference
from workbench.explain.finding import owner_of
from workbench.explain.value_flow import Handover, handovers, region_ends
from workbench.ir.model import Op, Value
from workbench.running.outputs import Key
from workbench.runs.entry import callee_of, is_function


def ops_behind(function: Op, output: Key) -> set[Op]:
    """The backward slice of one of the function's outputs. It may err on either side."""
    found = _Slice(function)
    kind, index = output
    ends, arguments = region_ends(function.regions[0]), function.regions[0][0].arguments
    if kind == "result" and all(index < len(end.operands) for end in ends):
        return found.grow(reads=[(end.operands[index], end) for end in ends])
    if kind == "arg" and index < len(arguments) and is_reference(arguments[index]):
        return found.grow(reads=[(arguments[index], end) for end in ends])
    return found.grow(ops=filter(has_effect, function.walk()))


def ops_feeding(op: Op) -> set[Op]:
    """The backward slice of one op, within its function."""
    return _Slice(function_of(op)).grow(ops=[op])


def function_of(op: Op) -> Op:
    """The function that holds the op, or is it; or else the module."""
    around = [op, *op.ancestors()]
    return next(filter(is_function, around), around[-1])


class _Slice:
    def __init__(self, function: Op) -> None:
        self._function = function
        self._sources: defaultdict[Value, list[Handover]] = defaultdict(list)
        self._handed: set[tuple[Op, int]] = set()
        for each in (each for op in function.walk() for each in handovers(op)):
            self._sources[each.receiver].append(each)
            self._handed.add((each.giver, each.position))
        self._buffers = cache(self._buffers_behind)
        self._writers: defaultdict[object, list[Op]] = defaultdict(list)
        for op in filter(has_effect, function.walk()):
            for buffer in (each for operand in op.operands for each in self._buffers(operand)):
                self._writers[buffer].append(op)

    def grow(self, ops: Iterable[Op] = (), reads: Iterable[tuple[Value, Op]] = ()) -> set[Op]:
        needed: set[Op] = set()
        seen: set[Value] = set()
        pending_ops, pending_reads = list(ops), list(reads)
        while pending_ops or pending_reads:
            while pending_reads:
                value, reader = pending_reads.pop()
                pending_ops += self._writers_before(value, reader)
                if value not in seen:
                    seen.add(value)
                    pending_ops += [owner_of(value), *(each.giver for each in self._sources[value])]
                    pending_reads += [(each.value, each.giver) for each in self._sources[value]]
            while pending_ops:
                op = pending_ops.pop()
                if op not in needed and op is not self._function:
                    needed.add(op)
                    pending_ops += self._controllers(op)
                    pending_reads += [(each, op) for each in self._own_operands(op)]
        called = {callee for op in needed if (callee := callee_of(op))}
        while fresh := called - needed:
            needed.update(op for callee in fresh for op in callee.walk())
            called = {callee for op in needed if (callee := callee_of(op))}
        return needed

    def _own_operands(self, op: Op) -> list[Value]:
        """Not those that it only hands on, which matter if their receivers do."""
        numbered = enumerate(op.operands)
        return [each for at, each in numbered if (op, at) not in self._handed or has_effect(op)]

    def _controllers(self, op: Op) -> list[Op]:
        """The ops that decide whether it runs, and those that end its own regions."""
        ends = [block.ops[-1] for region in op.regions for block in region if block.ops]
        return [*ends, *filter(None, [op.parent]), *self._branches(op)]

    def _branches(self, op: Op) -> list[Op]:
        is_end = op.block and op is op.block.ops[-1]
        if op.block and not is_end:
            return [op.block.ops[-1]] if op.block.ops[-1].successors else []
        region = op.block.region if op.block else []
        return [block.ops[-1] for block in region if op.block in block.ops[-1].successors]

    def _writers_before(self, value: Value, reader: Op) -> list[Op]:
        writers = (op for buffer in self._buffers(value) for op in self._writers[buffer])
        has_loops = len(self._function.regions[0]) > 1
        return [op for op in writers if has_loops or self._top(op).line <= self._top(reader).line]

    def _top(self, op: Op) -> Op:
        return next((e for e in (op, *op.ancestors()) if e.parent is self._function), op)

    def _buffers_behind(self, value: Value) -> frozenset[object]:
        """What a reference may point into: arguments, allocations and the names of globals."""
        found: set[object] = set()
        pending, seen = [value] * is_reference(value), {value}
        while pending:
            each = pending.pop()
            maker = each.owner if isinstance(each.owner, Op) else None
            earlier = [handed.value for handed in self._sources[each]]
            earlier += filter(is_reference, maker.operands if maker else ())
            if not earlier:
                names = maker.attributes if maker else {}
                found.add(names.get("name") or names.get("global_name") or each)
            pending += [other for other in earlier if other not in seen]
            seen.update(earlier)
        return frozenset(found)
