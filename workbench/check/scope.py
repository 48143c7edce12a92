"""Which functions a check runs, which of them a pass changed, and which changed lines ran."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from workbench.errors import WorkbenchError
from workbench.ir.changes import changes
from workbench.ir.model import Block, Op
from workbench.lowering.stage import Stage
from workbench.runs.entry import (
    callee_of,
    find_entry,
    functions_in,
    is_function,
    is_public,
    own_signature,
    qualified,
)
from workbench.runs.reach import functions_reached_from, ops_reached_from

_MAY_SKIP_A_REGION = re.compile(r"\.(if|for|forall|while|parallel|case|index_switch|loop_nest)$")


def entries_of(module: Op) -> tuple[Op | None, list[Op]]:
    """The function that a run starts in by default, if there is one, and the other entries.

    A private function that nothing calls and that takes nothing is one too, as `mlir-runner -e`
    can start there.
    """
    default = None
    with suppress(WorkbenchError):
        default = find_entry(module)
    functions = list(functions_in(module))
    public = [each for each in functions if is_public(each) and not _is_device_function(each)]
    private = [each for each in functions if not (is_public(each) or own_signature(each).inputs)]
    called = set(map(callee_of, module.walk())) if private else set()
    roots = [each for each in private if each not in called and not _is_device_function(each)]
    entries = public + roots if public or default else functions
    return default, [each for each in entries if each is not default]


def entry_name(module: Op, function: Op) -> str:
    """Its own name where that is enough to find it, and else with its module's."""
    is_found = find_entry(module, function.symbol) is function
    return str(function.symbol) if is_found else qualified(function)


def _is_device_function(function: Op) -> bool:
    """Only kernels call one, and a pass may specialize it for them."""
    in_device_module = function.parent is not None and function.parent.name == "gpu.module"
    return in_device_module and not any("kernel" in name for name in function.attributes)


class Listing:
    """A stage's text, split into its functions."""

    def __init__(self, stage: Stage) -> None:
        self.module = stage.snapshot.module
        self._lines = stage.snapshot.text.split("\n")
        self.spans = {each: _span_of(each) for each in _functions_at_any_depth(self.module)}

    def text_of(self, function: Op) -> str:
        span = self.spans.get(function) or _span_of(function)
        return "\n".join(self._lines[span.start - 1 : span.stop - 1])

    def fingerprint(self, function: Op) -> tuple[str, ...]:
        """All the text that a run of the function can depend on."""
        return (self._rest, *map(self.text_of, functions_reached_from(function)))

    @cached_property
    def _rest(self) -> str:
        """Aliases, globals and the attributes of modules."""
        inside = {line for span in self.spans.values() for line in span}
        return "\n".join(text for at, text in enumerate(self._lines, 1) if at not in inside)


def _functions_at_any_depth(op: Op) -> Iterator[Op]:
    """Also those in modules that nothing here can run. A transform script is no program."""
    for child in op.children():
        if is_function(child) and child.regions[0] and not child.name.startswith("transform."):
            yield child
        elif child.name.endswith(".module"):
            yield from _functions_at_any_depth(child)


def _span_of(function: Op) -> range:
    return range(function.line, max(op.line for op in function.walk()) + 1)


@dataclass(frozen=True)
class ChangedLines:
    """What became of the lines of code that one pass changed."""

    unreached: list[int]
    none_ran: bool


class Coverage:
    """The lines that ran. It goes by each function's text, so unchanged functions share theirs."""

    def __init__(self) -> None:
        self._ran: defaultdict[str, set[int]] = defaultdict(set)
        self._listings: dict[Stage, Listing] = {}

    def listing(self, stage: Stage) -> Listing:
        if stage not in self._listings:
            self._listings[stage] = Listing(stage)
        return self._listings[stage]

    def add(self, stage: Stage, blocks: Collection[Block]) -> None:
        listing = self.listing(stage)
        for function in {block.parent for block in blocks} & listing.spans.keys():
            lines = (op.line - function.line for op in _ops_that_ran(function, blocks))
            self._ran[listing.text_of(function)].update(lines, [0])

    def has_run(self, stage: Stage, function: Op) -> bool:
        return bool(self._ran.get(self.listing(stage).text_of(function)))

    def changed_lines(self, before: Stage, after: Stage, entries: Iterable[str]) -> ChangedLines:
        """Functions that none of the entries can reach do not count."""
        names = list(entries)
        (old, old_ran), (new, new_ran) = (self._lines(each, names) for each in (before, after))
        if new == new_ran and old == old_ran:
            return ChangedLines([], False)
        hunks = changes(before.snapshot.text, after.snapshot.text)
        removed = old & {at + 1 for hunk in hunks for at in range(hunk.old_from, hunk.old_to)}
        added = new & {at + 1 for hunk in hunks for at in range(hunk.new_from, hunk.new_to)}
        none_ran = bool(added or removed) and not (added & new_ran or removed & old_ran)
        return ChangedLines(sorted(added - new_ran), none_ran)

    def _lines(self, stage: Stage, entries: list[str]) -> tuple[set[int], set[int]]:
        """The lines of code that count, and those of them that ran."""
        listing = self.listing(stage)
        known = list(functions_in(listing.module))
        roots = [f for f in known if f.symbol in entries or qualified(f) in entries]
        reached = {each for root in roots for each in functions_reached_from(root)}
        lines: set[int] = set()
        ran: set[int] = set()
        for function in listing.spans.keys() - (set(known) - reached):
            lines.update(op.line for op in function.walk())
            ran.update(function.line + at for at in self._ran.get(listing.text_of(function), ()))
        return lines, ran & lines


def optional_blocks(function: Op) -> set[Block]:
    """The blocks that a run of the function may or may not enter."""
    ops = [function, *ops_reached_from(function)]
    regions = (region for op in ops for region in op.regions if not _always_runs(op, region))
    return {block for region in regions for block in region}


def _always_runs(parent: Op, region: Collection[Block]) -> bool:
    """A fast path may stand in for the body of a linalg op or a reduction, which then ran too."""
    return len(region) == 1 and not _MAY_SKIP_A_REGION.search(parent.name)


def _ops_that_ran(parent: Op, blocks: Collection[Block]) -> Iterator[Op]:
    for region in parent.regions:
        for block in region:
            if block in blocks or _always_runs(parent, region):
                for op in block.ops:
                    yield op
                    yield from _ops_that_ran(op, blocks)
