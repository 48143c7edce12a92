"""Works on printed IR by its lines and indentation alone, so that any dialect will do."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from workbench import limits

_OP_NAME = re.compile(r' *(?:%[^=\n]{1,2000}= )?(?:"([\w$.-]+)"\(|([A-Za-z_][\w$.]*)(?=[ (<\[]|$))')
_SYMBOL = re.compile(r'^[^@(%]*@("[^"]*"|[\w$.-]+)|\bsym_name = "([^"]*)"')
_VALUE_NAME = re.compile(r"[%^][\w$.-]+|#(?:map|set|loc)\d*\b")
ALIAS_DEFINITION = re.compile(r"([#!][\w$-]+) = (.*)")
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


def head_of(line: str) -> Head | None:
    if not (name := op_name_on(line)):
        return None
    symbol = _SYMBOL.search(line)
    return Head(name, (symbol[1] or symbol[2]).strip('"') if symbol else None)


def shape_of(line: str) -> str:
    """The line without what renumbering changes."""
    return _VALUE_NAME.sub("%", line.strip())


def _shapes_of(lines: Sequence[str]) -> list[str]:
    """A constant's use reads as its value, which tells `x + 1` from `x + 2`."""
    constants: dict[str, str] = {}
    shapes = []
    for line in lines:
        defined, equals, rest = line.strip().partition(" = ")
        if "constant" in rest[:24] and len(rest) < 200:
            constants[defined] = rest.rpartition("constant")[2].strip(" (").partition(" : ")[0]
        else:
            constants.pop(defined, None)
        rest = _VALUE_NAME.sub(lambda use: f"%{constants.get(use[0], '')}", rest or defined)
        shapes.append(f"{shape_of(defined)} = {rest}" if equals else rest)
    return shapes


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
        if "@" in line or "module" in line or "sym_name" in line:
            head = None if line.lstrip().startswith("%") else head_of(line)
            if head and (head.symbol or head.op == MODULE) and "call" not in head.op:
                yield head, index, end_of_op(lines, index) or len(lines)


def spliced(whole: str, fragments: Sequence[str]) -> str:
    """The module with these functions or modules put in place of those of the same name."""
    lines = (whole or "module {\n}").rstrip("\n").split("\n")
    places: defaultdict[str | None, list[tuple[Head, int, int]]] = defaultdict(list)
    for place in definitions(lines):
        places[place[0].symbol].append(place)
    edits: dict[tuple[int, int], str] = {}
    added = []
    for fragment in (each.rstrip("\n") for each in fragments):
        head = head_of(fragment.partition("\n")[0])
        named_alike = places[head.symbol] if head else []
        candidates = [each for each in named_alike if each[0] == head] or named_alike
        if candidates:
            _, start, end = _most_alike(fragment, candidates, lines)
            indent = " " * (len(lines[start]) - len(lines[start].lstrip(" ")))
            edits[start, end] = textwrap.indent(fragment, indent)
        else:
            added.append(textwrap.indent(fragment, "  "))
    # A function seen alone turns out to belong in a module that is only now seen.
    for inner, _, _ in (each for text in added for each in definitions(text.split("\n")[1:])):
        for head, start, end in places[inner.symbol]:
            if head == inner and re.match(r"  \S", lines[start]):
                edits[start, end] = ""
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


def without_aliases(text: str) -> str:
    """As MLIR prints a function by itself: each `#map` spelled out where it is used."""
    aliases: dict[str, str] = {}
    room = limits.FILE_BYTES // 4

    def spelled_out(use: re.Match[str]) -> str:
        nonlocal room
        value = aliases.get(use[0], use[0])
        room -= len(value)
        if room < 0:
            raise OverflowError
        return value

    try:
        kept = []
        for line in text.split("\n"):
            if definition := ALIAS_DEFINITION.fullmatch(line):
                value = _ALIAS_USE.sub(spelled_out, definition[2])
                aliases[definition[1]] = value[4:-1] if value.startswith("loc(") else value
            else:
                kept.append(line)
        return _ALIAS_USE.sub(spelled_out, "\n".join(kept)) if aliases else text
    except OverflowError:  # aliases of aliases can double at each level
        return text


def aligned(before: Sequence[str], after: Sequence[str]) -> list[tuple[int, int]]:
    """The indices of the lines that stayed, renumbering aside."""
    old, new = _shapes_of(before), _shapes_of(after)
    shortest = min(len(old), len(new))
    start = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    end = next((i for i in range(shortest - start) if old[~i] != new[~i]), shortest - start)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    middle = SequenceMatcher(None, old, new, autojunk=len(new) > 1000).get_matching_blocks()
    runs = [(0, 0, start), *((a + start, b + start, size) for a, b, size in middle)]
    runs.append((len(before) - end, len(after) - end, end))
    return [(a + i, b + i) for a, b, size in runs for i in range(size)]


def changed_lines(before: str, after: str) -> list[str]:
    """The lines that went, marked `-`, and those that came, marked `+`."""
    old, new = before.split("\n"), after.split("\n")
    changes, last = [], (-1, -1)
    for pair in [*aligned(old, new), (len(old), len(new))]:
        changes += [f"- {line.strip()}" for line in old[last[0] + 1 : pair[0]]]
        changes += [f"+ {line.strip()}" for line in new[last[1] + 1 : pair[1]]]
        last = pair
    return changes
