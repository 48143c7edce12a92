"""Which value a branch, or an op with regions, hands to which block argument or result."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from workbench.ir.model import Block, Op, Value

_LOOPS = ("scf.for", "affine.for", "scf.forall")
_REDUCTIONS = ("stablehlo.reduce", "stablehlo.reduce_window")


class Handover(NamedTuple):
    """Operand number `position` of `giver` becomes `receiver`."""

    giver: Op
    position: int
    receiver: Value

    @property
    def value(self) -> Value:
        return self.giver.operands[self.position]


def handovers(op: Op) -> list[Handover]:
    """Those of a branch, or of an op and the terminators of its regions.

    An operand that has none controls the op, as a bound or a condition does. Of an op whose form
    is not known, all operands count as such.
    """
    if op.successors:
        # Every branch lists the operands for its successors last, and in their order.
        return list(_hand_last(op, [each for block in op.successors for each in block.arguments]))
    if not any(op.regions):
        return []
    return list(_of_while(op) if op.name.endswith(".while") else _of_regions(op))


def region_ends(region: Sequence[Block]) -> list[Op]:
    """The terminators that leave the region."""
    return [block.ops[-1] for block in region if block.ops and not block.ops[-1].successors]


def _of_while(op: Op) -> Iterator[Handover]:
    if len(op.regions) != 2 or not all(op.regions):
        return
    test, body = (region[0].arguments for region in op.regions)
    test_ends, body_ends = map(region_ends, op.regions)
    forwarders = [end for end in test_ends if len(end.operands) == len(body) + 1]
    for giver in (op, *body_ends):
        yield from _hand_last(giver, test)
    # StableHLO's test only gives a condition, and the body gets what the test got.
    for giver in forwarders or (op, *body_ends):
        yield from _hand_last(giver, body)
        yield from _hand_last(giver, op.results)


def _of_regions(op: Op) -> Iterator[Handover]:
    arguments = op.regions[0][0].arguments if op.regions[0] else []
    ends = [end for region in op.regions for end in region_ends(region)]
    count = len(op.results)
    if op.name in _LOOPS:
        carried = arguments[len(arguments) - count :]
        for giver in (op, *ends):
            yield from _hand_last(giver, carried)
            yield from _hand_last(giver, op.results)
        yield from _of_parallel_inserts(ends, dict(zip(carried, op.results, strict=False)))
    elif op.name == "scf.parallel":
        yield from _hand_last(op, op.results)
        for end in ends:
            for result, region in zip(op.results, end.regions, strict=False):
                yield from (Handover(each, 0, result) for each in region_ends(region))
    elif op.name == "scf.reduce":
        for position, region in enumerate(op.regions):
            yield from (Handover(op, position, each) for each in region[0].arguments)
    elif op.name in _REDUCTIONS:
        for receivers in (arguments[:count], arguments[count:], op.results):
            yield from (Handover(op, i, receivers[i % count]) for i in range(len(op.operands)))
            yield from (each for end in ends for each in _hand_last(end, receivers))
    else:
        if op.name.startswith("linalg.") and len(arguments) == len(op.operands):
            yield from _hand_last(op, arguments)
            yield from _hand_last(op, op.results)
        elif op.name == "gpu.warp_execute_on_lane_0":
            yield from _hand_last(op, arguments)
        for end in (each for each in ends if len(each.operands) == count):
            yield from _hand_last(end, op.results)


def _of_parallel_inserts(ends: Iterable[Op], results: dict[Value, Value]) -> Iterator[Handover]:
    for insert in (child for end in ends for child in end.children()):
        if len(insert.operands) > 1 and (result := results.get(insert.operands[1])):
            yield from (Handover(insert, at, result) for at in range(len(insert.operands)))


def _hand_last(giver: Op, receivers: Sequence[Value]) -> Iterator[Handover]:
    """Pairs the giver's last operands with the receivers, if it has enough."""
    if (first := len(giver.operands) - len(receivers)) >= 0:
        yield from (Handover(giver, at, each) for at, each in enumerate(receivers, first))
