"""What changed between two printings of IR. Renumbering values, blocks or aliases is no change.

Lines are aligned with their names left out. An aligned line still counts as changed if one of its
operands is now another value, so swapped operands show.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

_NAME = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*"|[%^][\w$.-]+|[#!][A-Za-z_]\w*\b(?![.<]))')
_ALIAS_DEFINITION = re.compile(r"^([#!][\w$.]+) = (.*)", re.MULTILINE)
_LARGEST_SEARCH = 250_000

Pair = tuple[int, int]
Definition = tuple[int, int]
"""The line that defines a name, and which of that line's definitions it is."""


class Hunk(NamedTuple):
    """Lines `old_from` up to `old_to` became lines `new_from` up to `new_to`, counted from 0."""

    old_from: int
    old_to: int
    new_from: int
    new_to: int


def changes(before: str, after: str) -> list[Hunk]:
    if before == after:
        return []
    old, new = _read(before), _read(after)
    pairs = _with_same_operands(old, new, _align(old, new))
    hunks, old_next, new_next = [], 0, 0
    for old_line, new_line in [*pairs, (len(old.shapes), len(new.shapes))]:
        if (old_line, new_line) != (old_next, new_next):
            hunks.append(Hunk(old_next, old_line, new_next, new_line))
        old_next, new_next = old_line + 1, new_line + 1
    return hunks


class _Lines(NamedTuple):
    shapes: list[int]
    """A hash of each line with no names or indent, and with aliases spelled out."""
    constants: list[int]
    """A hash of each line and of the constants that it uses."""
    histories: list[int]
    """A hash of each line, its function, and all that its operands were computed from."""
    operands: list[list[Definition]]


@dataclass
class _Region:
    indent: int
    values: list[str] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    branches: list[tuple[int, str]] = field(default_factory=list)


@lru_cache(3)
def _read(text: str) -> _Lines:
    aliases: dict[str, str] = {}
    for name, meaning in _ALIAS_DEFINITION.findall(text):
        aliases[name] = str(hash(_NAME.sub(lambda m: aliases.get(m[0], m[0]), meaning)))
    lines, regions, function = _Lines([], [], [], []), [_Region(-1)], 0
    known: dict[str, Definition] = {}
    leaves: dict[int, int] = {}

    def close(region: _Region) -> None:
        for name in region.values:
            known.pop(name, None)
        for branch, label in region.branches:
            lines.operands[branch].append((region.labels.get(label, branch), -1))

    for number, line in enumerate(text.rstrip("\n").split("\n")):
        code = line.lstrip()
        indent = len(line) - len(code)
        while code[:1] == "}" and indent <= regions[-1].indent:
            close(regions.pop())
        parts, operands, defined = _NAME.split(code), [], list[str]()
        for at in range(1, len(parts), 2):
            name = parts[at]
            parts[at] = name[0] if name[0] in "%^" else aliases.get(name, name)
            if name[0] == "^" and code[0] == "^" and at == 1:
                regions[-1].labels[name] = number
            elif name[0] == "^":
                regions[-1].branches.append((number, name))
            elif name in known:
                operands.append(known[name])
            elif name[0] == "%":
                known[name] = (number, len(defined))
                defined.append(name)
        shape = hash("".join(parts))
        if code.endswith("{"):
            # The arguments of its region go out of sight when the region ends; its results stay.
            results = code.partition(" = ")[0].count("%") if code[0] == "%" else 0
            regions[-1].values += defined[:results]
            regions.append(_Region(indent, defined[results:]))
            function = shape if "@" in code else function
        else:
            regions[-1].values += defined
        sources = [(lines.histories[at], which) for at, which in operands if at < number]
        constants = [leaves.get(at) for at, _ in operands]
        if code[:1] == "%" and not operands and not code.endswith("{"):
            leaves[number] = shape
        lines.shapes.append(shape)
        lines.constants.append(hash((shape, *constants)))
        lines.histories.append(hash((shape, function, *sources)))
        lines.operands.append(operands)
    for region in regions:
        close(region)
    return lines


def _align(old: _Lines, new: _Lines) -> list[Pair]:
    """Pairs lines of one shape, in order: a patience diff that tries the most telling key first."""
    keys = [
        (old.histories, new.histories),
        (old.constants, new.constants),
        (old.shapes, new.shapes),
    ]
    pairs: list[Pair] = []
    gaps = [(0, len(old.shapes), 0, len(new.shapes), 0)]
    while gaps:
        a, a_end, b, b_end, attempt = gaps.pop()
        (old_keys, new_keys), is_last = keys[attempt], attempt == len(keys) - 1
        while a < a_end and b < b_end and old.histories[a] == new.histories[b]:
            pairs.append((a, b))
            a, b = a + 1, b + 1
        # The gap now starts at a real change. What follows may only have a new history.
        while a < a_end and b < b_end and old_keys[a_end - 1] == new_keys[b_end - 1]:
            a_end, b_end = a_end - 1, b_end - 1
            pairs.append((a_end, b_end))
        if a == a_end or b == b_end:
            continue
        left, right = old_keys[a:a_end], new_keys[b:b_end]
        if is_last and len(left) * len(right) <= _LARGEST_SEARCH:
            runs = SequenceMatcher(None, left, right, autojunk=False).get_matching_blocks()
            pairs += [(a + i + k, b + j + k) for i, j, size in runs for k in range(size)]
        elif anchors := _anchors_by_runs(left, right) if is_last else _anchors(left, right):
            ends = [(a - 1, b - 1), *((a + i, b + j) for i, j in anchors), (a_end, b_end)]
            pairs += ends[1:-1]
            gaps += [(i + 1, k, j + 1, m, 0) for (i, j), (k, m) in pairwise(ends)]
        elif not is_last:
            gaps.append((a, a_end, b, b_end, attempt + 1))
    return sorted(pairs)


def _anchors_by_runs(left: Sequence[int], right: Sequence[int]) -> list[Pair]:
    """Unrolled code has few shapes of line, but a run of lines is often one of a kind."""
    for length in (32, 8):
        old, new = (
            [hash(tuple(keys[at : at + length])) for at in range(len(keys))]
            for keys in (left, right)
        )
        if anchors := _anchors(old, new):
            return anchors
    return _anchors(left, right, repeated=True)


def _anchors(left: Sequence[int], right: Sequence[int], repeated: bool = False) -> list[Pair]:
    """The longest ordered choice among lines that occur once on each side.

    With `repeated` and no such line, the nth occurrences on the two sides go together.
    """
    places: dict[int, list[int]] = {}
    for at in reversed(range(len(right))):
        places.setdefault(right[at], []).append(at)
    counts = Counter(left)
    shared = [(at, key) for at, key in enumerate(left) if key in places]
    candidates = [
        (at, places[key][0]) for at, key in shared if counts[key] == len(places[key]) == 1
    ]
    if repeated and not candidates:
        candidates = [(at, places[key].pop()) for at, key in shared if places[key]]
    tails: list[int] = []
    chains: list[Any] = []
    for pair in candidates:
        length = bisect_left(tails, pair[1])
        tails[length : length + 1] = [pair[1]]
        chains[length : length + 1] = [(pair, chains[length - 1] if length else None)]
    chain, anchors = chains[-1] if chains else None, []
    while chain:
        pair, chain = chain
        anchors.append(pair)
    return anchors[::-1]


def _with_same_operands(old: _Lines, new: _Lines, pairs: list[Pair]) -> list[Pair]:
    """A value whose op was rewritten is taken to have become what its first user now uses."""
    new_line_of = dict(pairs)
    paired_new = set(new_line_of.values())
    became: dict[Definition, Definition] = {}
    came_from: dict[Definition, Definition] = {}

    def is_same(before: Definition, after: Definition) -> bool:
        if new_line_of.get(before[0]) == after[0]:
            return before[1] == after[1]
        if before[0] in new_line_of or after[0] in paired_new:
            return False
        was, now = old.histories[before[0]], new.histories[after[0]]
        if was in moved or now in moved:
            return (was, before[1]) == (now, after[1])
        successor = became.setdefault(before, after)
        return successor == after and came_from.setdefault(after, before) == before

    moved = {history for at, history in enumerate(old.histories) if at not in new_line_of}
    moved &= {history for at, history in enumerate(new.histories) if at not in paired_new}
    return [
        (a, b)
        for a, b in pairs
        if len(old.operands[a]) == len(new.operands[b])
        and all(map(is_same, old.operands[a], new.operands[b]))
    ]
