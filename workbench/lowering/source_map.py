"""Takes the locations out of a front end's IR, and keeps the lines of Python that they name."""

import linecache
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile
from pathlib import PurePath

from workbench.wording import shortened

_STRING = r'"(?:[^"\\\n]|\\.)*+"'


def _bracketed(depth: int) -> str:
    inner = f"|{_bracketed(depth - 1)}" if depth else ""
    return rf'\((?:{_STRING}|[^()"\n]++{inner})*+\)'


_USE = re.compile(rf"{_STRING}| (loc{_bracketed(16)})")
_DEFINITION = re.compile(r"(?m)^(#[\w$]+) = (loc\(.*)\n?")
_PART = re.compile(r'"((?:[^"\\]|\\.)*)"(?::(\d+))?|(#[\w$]+)')
_MOST_PARTS = 256


@dataclass(frozen=True)
class SourceLine:
    file: str
    line: int

    def __str__(self) -> str:
        """`kernel.py:12: the line's text`, as far as that file is at hand."""
        path = PurePath(self.file)
        # IR from elsewhere may name any file, so only Python source is quoted.
        is_python = path.suffix == ".py" or self.file.startswith("<")
        text = linecache.getline(self.file, self.line).strip() if is_python else ""
        name = "cell" if path.parent.name.startswith("ipykernel_") else path.name
        return f"{name}:{self.line}" + f": {shortened(text)}" * bool(text)


SourceLines = Mapping[int, tuple[SourceLine, ...]]


def cite_python(source_map: SourceLines, *lines: int) -> str:
    """What a message about those lines of IR ends with: the Python that each came from."""
    sources = (source for line in lines for source in source_map.get(line, ())[:1])
    return "".join(f"\n  from {source}" for source in dict.fromkeys(sources))


class SourceMap(SourceLines):
    """For a line of `text`: the Python that made its op, and then the calls that led there.

    Lines in the front end's own `library` are left out, unless there are no others.
    """

    def __init__(self, located: str, library: re.Pattern[str]) -> None:
        self.located, self._library = located, library

    @cached_property
    def text(self) -> str:
        """The IR with no locations."""
        if "loc(" not in self.located:
            return self.located
        return _USE.sub(lambda found: "" if found[1] else found[0], self._without_definitions)

    def line_before_stripping(self, line: int) -> int:
        """The line of the IR with locations that became this line of `text`."""
        numbered = enumerate(self.located.split("\n"), 1)
        kept = [(number, text) for number, text in numbered if not _DEFINITION.match(text)]
        kept = list(dropwhile(lambda each: not each[1].strip(), kept))
        return kept[min(line, len(kept)) - 1][0]

    @property
    def _without_definitions(self) -> str:
        return _DEFINITION.sub("", self.located).lstrip()

    @cached_property
    def _lines(self) -> dict[int, tuple[SourceLine, ...]]:
        aliases, found = dict(_DEFINITION.findall(self.located)), {}
        opened: list[int] = []
        for number, line in enumerate(self._without_definitions.split("\n"), 1):
            # The location of an op with regions stands after the last of them.
            start = opened.pop() if opened and line.lstrip().startswith("}") else number
            if line.rstrip().endswith("{"):
                opened.append(start)
            elif uses := [use for use in _USE.findall(line) if use]:
                named = list(dict.fromkeys(_lines_in(uses[-1], aliases)))
                own = [each for each in named if not self._library.search(each.file)]
                found[start] = tuple(own or named)
        return {line: named for line, named in found.items() if named}

    def __getitem__(self, line: int) -> tuple[SourceLine, ...]:
        return self._lines[line]

    def __iter__(self) -> Iterator[int]:
        return iter(self._lines)

    def __len__(self) -> int:
        return len(self._lines)


def _lines_in(location: str, aliases: Mapping[str, str]) -> Iterator[SourceLine]:
    pending = _PART.findall(location)[::-1]
    for _ in range(_MOST_PARTS):
        if not pending:
            return
        file, line, alias = pending.pop()
        pending += _PART.findall(aliases.get(alias, ""))[::-1]
        if line:
            yield SourceLine(file, int(line))
