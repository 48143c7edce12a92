"""Works on printed IR by its lines and indentation alone, so that any dialect will do."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workbench import limits
from workbench.ir.changes import Hunk, changes

_OP_NAME = re.compile(r' *(?:%[^=\n]{1,2000}= )?(?:"([\w$.-]+)"\(|([A-Za-z_][\w$.]*)(?=[ (<\[]|$))')
_SYMBOL = re.compile(r'^[^@(%{<]*@("[^"]*"|[\w$.-]+)|\bsym_name = "([^"]*)"')
_VALUE_NAME = re.compile(r"[%^][\w$.-]+|#(?:map|set|loc)\d*\b")
ALIAS_DEFINITION = re.compile(r"([#!][\w$-]+) = (.*)")
_ALIAS_LINE = re.compile(rf"(?m)^{ALIAS_DEFINITION.pattern}\n?")
_ALIAS_USE = re.compile(r'"(?:[^"\\\n]|\\.)*"|[#!][\w$-]+(?![\w$.<-])')
_DEFAULT_DIALECT = {"module": "builtin.module", "return": "func.return", "call": "func.call"}
MODULE = "builtin.module"


@dataclass(frozen=True)
class Head:
    """What tells one function or module from another."""

    op: str
    symbol: str | None


def op_name_on(line: str) -> str | None:
    if not (found := _OP_NAME.match(line)):
        return None
    name = found[1] or found[2]
    return _DEFAULT_DIALECT.get(name, name if "." in name or "=" in found[0] else None)


def head_of(line: str, last_line: str = "") -> Head | None:
    """The generic form may give an op's symbol only on its last line."""
    if not (name := op_name_on(line)):
        return None
    symbol = _SYMBOL.search(line) or (
        _SYMBOL.search(last_line) if "sym_name" in last_line else None
    )
    return Head(name, (symbol[1] or symbol[2]).strip('"') if symbol else None)


def head_of_text(text: str) -> Head | None:
    return head_of(text.partition("\n")[0], text.rstrip().rpartition("\n")[2])


def shape_of(line: str) -> str:
    """The line without what renumbering changes."""
    return _VALUE_NAME.sub("%", line.strip())


def end_of_op(lines: Sequence[str], start: int) -> int | None:
    """The index after the last line of the op at `start`; `None` if it is never closed."""
    if not lines[start].endswith("{"):
        return start + 1
    closing = " " * (len(lines[start]) - len(lines[start].lstrip(" "))) + "}"
    for index in range(start + 1, len(lines)):
        if lines[index].startswith(closing) and not lines[index].endswith("{"):
            return index + 1
    return None


def definitions(lines: Sequence[str]) -> Iterator[tuple[Head, int, int]]:
    """Each op that has a symbol or is a module, with the range of its lines."""
    for index, line in enumerate(lines):
        may_define = "@" in line or "module" in line or "sym_name" in line or line.endswith("({")
        if may_define and not line.lstrip().startswith(("%", "}")):
            end = end_of_op(lines, index) or len(lines)
            head = head_of(line, lines[end - 1])
            if head and (head.symbol or head.op == MODULE) and "call" not in head.op:
                yield head, index, end


def spliced(whole: str, fragments: Sequence[str]) -> str:
    """The module with these functions or modules put in place of those of the same name."""
    lines = whole.rstrip("\n").split("\n")
    places: defaultdict[str | None, list[tuple[Head, int, int]]] = defaultdict(list)
    for place in definitions(lines):
        places[place[0].symbol].append(place)
    edits: dict[tuple[int, int], str] = {}
    added = []
    for fragment in (each.rstrip("\n") for each in fragments):
        head = head_of_text(fragment)
        named_alike = places[head.symbol] if head else []
        candidates = [each for each in named_alike if each[0] == head]
        if not candidates and head and head.symbol:  # the pass has made it another kind of op
            candidates = named_alike
        if candidates:
            unclaimed = [each for each in candidates if each[1:] not in edits]
            _, start, end = _most_alike(fragment, unclaimed or candidates, lines)
            indent = " " * (len(lines[start]) - len(lines[start].lstrip(" ")))
            edits[start, end] = textwrap.indent(fragment, indent)
        else:
            added.append(textwrap.indent(fragment, "  "))
    if added:
        last = max((i for i, line in enumerate(lines) if line.startswith("}")), default=len(lines))
        edits[last, last] = "\n".join(added)
    kept, position = [], 0
    for (start, end), text in sorted(edits.items()):
        if start >= position:
            kept += [*lines[position:start], *([text] if text else [])]
            position = end
    return "\n".join([*kept, *lines[position:]]) + "\n"


def _most_alike(
    fragment: str, candidates: list[tuple[Head, int, int]], lines: Sequence[str]
) -> tuple[Head, int, int]:
    if len(candidates) == 1:
        return candidates[0]
    wanted = set(map(shape_of, fragment.split("\n")))
    return min(candidates, key=lambda c: len(wanted ^ set(map(shape_of, lines[c[1] : c[2]]))))


def without_aliases(text: str, *, keep_lines: bool = False) -> str:
    """As MLIR prints a function by itself: each `#map` spelled out where it is used."""
    try:
        if not (values := alias_values(text)):
            return text
        return _spelled_out(
            _ALIAS_LINE.sub("\n" * keep_lines, text), values, limits.FILE_BYTES // 4
        )
    except OverflowError:
        return text


def alias_values(text: str) -> dict[str, str]:
    """What each alias stands for, in full. Aliases of aliases can double at each level, so this
    raises `OverflowError` if they grow too long."""
    values: dict[str, str] = {}
    room = limits.FILE_BYTES // 4
    for name, written in _ALIAS_LINE.findall(text):
        value = _spelled_out(written.rstrip(), values, room)
        values[name] = value[4:-1] if value.startswith("loc(") else value
        room -= len(value)
    return values


def _spelled_out(text: str, values: dict[str, str], room: int) -> str:
    def value_of(use: re.Match[str]) -> str:
        nonlocal room
        value = values.get(use[0], use[0])
        room -= len(value) - len(use[0])
        if room < 0:
            raise OverflowError
        return value

    return _ALIAS_USE.sub(value_of, text)


def kept_lines(before: str, after: str) -> dict[int, int]:
    """For each line that stayed, renumbering aside, the line that it was. Both count from 1."""
    kept: dict[int, int] = {}
    old = new = 0
    count = after.rstrip("\n").count("\n") + 1
    for hunk in [*changes(before, after), Hunk(0, 0, count, count)]:
        kept |= {line + 1: old + line - new + 1 for line in range(new, hunk.new_from)}
        old, new = hunk.old_to, hunk.new_to
    return kept


def changed_lines(before: str, after: str) -> list[str]:
    """The lines that went, marked `-`, and those that came, marked `+`."""
    old, new = before.split("\n"), after.split("\n")
    return [
        f"{sign} {line.strip()}"
        for hunk in changes(before, after)
        for sign, lines in (("-", old[slice(*hunk[:2])]), ("+", new[slice(*hunk[2:])]))
        for line in lines
    ]
