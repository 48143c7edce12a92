"""Finds what a pass's pattern drivers tried on each op of a stage."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cache

from workbench import limits
from workbench.explain.excerpt import excerpt
from workbench.explain.finding import find_ops, owner_of
from workbench.explain.pattern_log import PatternLog, Visit, pattern_log
from workbench.explain.replay import PassRun, once_each
from workbench.ir.ir_text import shape_of
from workbench.ir.model import Op, Value
from workbench.ir.snapshot import Snapshot
from workbench.lowering.op_paths import Path as OpPath
from workbench.lowering.op_paths import is_printed, printed_ops
from workbench.lowering.stage import Failure, Stage
from workbench.wording import counted

_EXCERPT_OPS = 600
_NUMBER = re.compile(r"(?<![a-wyz\d])\d+")


@dataclass(frozen=True)
class Examination:
    snapshot: Snapshot
    """The pass's result; or its input, if it did not get to its end."""
    visits: dict[Op, Visit]
    log: PatternLog
    notes: tuple[str, ...] = ()


@once_each
def examine_whole(result: Stage | Failure) -> Examination:
    """Runs the pass again as it ran."""
    run = PassRun.of(result)
    log = pattern_log(run, dumps=False, most_bytes=limits.PATTERN_LOG_BYTES)
    snapshot = run.made.snapshot if run.made and not log.cut_short else run.given.snapshot
    return Examination(snapshot, _visits_by_op(snapshot.module, log, log.addresses), log)


def examine_excerpt(result: Stage | Failure, wanted: int | str | None) -> Examination:
    """For long IR: gives the pass one op of each kind that it left, with its neighbours."""
    if wanted is None:
        return _examine_all_kinds(result)
    run = PassRun.of(result)
    return _examine_kinds(run, find_ops((run.made or run.given).snapshot.module, wanted))


@once_each
def _examine_all_kinds(result: Stage | Failure) -> Examination:
    run = PassRun.of(result)
    module = (run.made or run.given).snapshot.module
    return _examine_kinds(run, [op for op in module.walk() if is_printed(op)])


def _examine_kinds(run: PassRun, ops: list[Op]) -> Examination:
    snapshot = (run.made or run.given).snapshot
    lines = snapshot.text.split("\n")
    shape = cache(lambda op: shape_of(lines[op.line - 1]).partition("@")[0])

    outline = cache(lambda op: _NUMBER.sub("", shape(op)))

    def source(value: Value) -> str:
        return shape(value.owner) if isinstance(value.owner, Op) else owner_of(value).name

    def kind(op: Op) -> Hashable:
        inside = () if op.symbol or not op.parent else map(shape, op.children())
        repeats = len(op.operands) - len(set(op.operands))
        return shape(op), op.parent and op.parent.name, repeats, *map(source, op.operands), *inside

    kinds = {op: kind(op) for op in ops}
    firsts = {each: op for op, each in reversed(kinds.items())}
    part = excerpt(snapshot, _rarest_first(list(firsts.values())[::-1]), _EXCERPT_OPS)
    log = pattern_log(run.on(part.snapshot), dumps=False, most_bytes=limits.PATTERN_LOG_BYTES)
    logged = _visits_by_op(part.snapshot.module, log, log.given_addresses)
    seen = {op: logged[copy] for op, copy in part.copies().items() if copy in logged}
    by_kind = {kinds[op]: seen[op] for op in part.asked if op in seen}
    by_outline = {outline(op): seen[op] for op in part.asked if op in seen}
    visits = {
        op: visit
        for op in ops
        if (visit := seen.get(op) or by_kind.get(kinds[op]) or by_outline.get(outline(op)))
    }
    notes = []
    if len(part.asked) < len(ops):
        notes.append(
            "MLIR is too slow to log a pass on this much IR, so it was asked about "
            f"{counted(len(part.asked), 'op')}, and like ops are given their answers. "
            "Ask about an op by its line to get its own."
        )
    asked = {outline(op) for op in part.asked}
    if left_out := sum(outline(op) not in asked for op in ops):
        notes.append(f"That leaves out {counted(left_out, 'op')}, unlike any of those.")
    return Examination(snapshot, visits, replace(log, cut_short=None), tuple(notes))


def _rarest_first(ops: list[Op]) -> list[Op]:
    """The first of each name, then the second of each, and so on."""
    counts: Counter[str] = Counter()
    ranks = {}
    for op in ops:
        ranks[op] = counts[op.name]
        counts[op.name] += 1
    return sorted(ops, key=lambda op: (ranks[op], counts[op.name]))


def _visits_by_op(module: Op, log: PatternLog, addresses: dict[OpPath, int]) -> dict[Op, Visit]:
    by_address = {visit.address: visit for visit in log.visits}
    found: dict[Op, Visit] = {}
    others: defaultdict[str, list[Op]] = defaultdict(list)
    for path, op in printed_ops(module).items():
        visit = by_address.get(addresses.get(path, 0))
        if visit and visit.op == op.name:
            found[op] = visit
        else:
            others[op.name].append(op)
    # The walking driver names no address, but it goes in the order of the text.
    walked: defaultdict[str, list[Visit]] = defaultdict(list)
    for visit in log.visits:
        if visit.address is None and (visit.attempts or not visit.trying):
            walked[visit.op].append(visit)
    for name, visits in walked.items():
        if len(visits) == len(others[name]) and not any(op.regions for op in others[name]):
            found.update(zip(others[name], visits, strict=True))
    return found
