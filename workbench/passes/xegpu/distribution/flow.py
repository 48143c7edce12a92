"""Follows a vector through the ops that upstream can distribute."""

from collections.abc import Iterator
from typing import Any

from workbench.passes import building as build
from workbench.passes.xegpu.distribution import carrying, rules


def reduction_behind(value: Any) -> Any:
    """The nearest `vector.multi_reduction` that this value comes from, element for element."""
    pending, seen = [value], {value}
    for found in pending:
        op, slot = build.producer(found), carrying.slot_of(found)
        if op is not None and op.name == "vector.multi_reduction":
            return None if op.parent.name == "vector.mask" else op
        sources = [v for v, _ in carrying.sources(*slot)] if slot else op.operands if op else []
        for source in sources:
            alike = build.is_vector(source) and build.shape_of(source) == build.shape_of(value)
            if alike and source not in seen:
                seen.add(source)
                pending.append(source)
    return None


def ends(loads: list[Any]) -> Iterator[tuple[Any, list[Any]]]:
    """Each vector computed from these that is unused, or that ops need whole; with those."""
    pending = [load.result for load in loads]
    seen = set(pending)
    for value in pending:
        uses = [(use.owner.operation, use.operand_number) for use in value.uses]
        whole = []
        for user, position in uses:
            onwards = _onwards(user, position)
            if not onwards:
                whole.append(user)
            pending += [each for each in onwards if each not in seen]
            seen.update(onwards)
        if whole or not (uses or carrying.slot_of(value)):
            yield value, whole


def _onwards(user: Any, position: int) -> list[Any]:
    """The vectors that an operand flows into."""
    if rules.rule_for(user):
        return [result for result in user.results if build.is_vector(result)]
    return carrying.carried(user, position)
