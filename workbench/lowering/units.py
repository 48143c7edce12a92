"""Printed IR as a tree of the ops that a pass can run on, found by indentation alone."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from weakref import WeakValueDictionary

from workbench.ir.ir_text import MODULE, Head, head_of

Label = tuple[str, int]
"""An op's symbol, or else its name; and how many of its siblings before it have the same."""
Route = tuple[Label, ...]
"""The way from the top module down to a unit."""

_CHILD = re.compile(r'(?m)^  (?=[A-Za-z_"])(?:.*\{\n(?:(?!  \}.*(?<!\{)$).*\n)*+.*|.*)')
_HAS_VALUES = re.compile(r"(?m)^(?:  %|\^bb)")
_NUMBERED_VALUE = re.compile(r'"(?:[^"\\\n]|\\.)*"|(%(?:arg)?)\d+')
_LINE_START = re.compile(r"\n(?=.)")
_units: WeakValueDictionary[str, Unit] = WeakValueDictionary()


def unit_of(text: str) -> Unit:
    """The same text gives the same object, so units are compared with `is`."""
    return _units.get(text) or _units.setdefault(text, Unit(text))


class Unit:
    """One op, such as a module or a function, as MLIR prints it alone. Make one by `unit_of`."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def head(self) -> Head:
        first, _, rest = self.text.partition("\n")
        return head_of(first, rest.rpartition("\n")[2]) or Head("", None)

    @property
    def name(self) -> str:
        return self.head.symbol or self.head.op

    @cached_property
    def _places(self) -> dict[Label, tuple[slice, Unit]]:
        places = {}
        counts: Counter[str] = Counter()
        for found in _CHILD.finditer(self.text):
            child = unit_of(found[0][2:].replace("\n  ", "\n").removeprefix("builtin."))
            if child.head.op:
                places[child.name, counts[child.name]] = slice(*found.span()), child
                counts[child.name] += 1
        return places

    @cached_property
    def children(self) -> dict[Label, Unit]:
        """The ops in its body. A function's are of no interest, as passes do not run on them."""
        if self.head.op.endswith("func") or _HAS_VALUES.search(self.text):
            return {}
        return {label: child for label, (_, child) in self._places.items()}

    def walk(self, route: Route = ()) -> Iterator[tuple[Route, Unit]]:
        """Itself and all units inside it, in the order of the text."""
        yield route, self
        for label, child in self.children.items():
            yield from child.walk((*route, label))

    def at(self, route: Route) -> Unit | None:
        if not route:
            return self
        child = self.children.get(route[0])
        return child and child.at(route[1:])

    def with_children(self, changed: Mapping[Label, Unit | None]) -> Unit:
        """Replaces those children, removes those given as `None`, and adds the new ones last."""
        if all(self.children.get(label) is child for label, child in changed.items()):
            return self
        pieces, done = [], 0
        for label, (span, _) in self._places.items():
            if label in changed:
                pieces += [self.text[done : span.start - 1], self._nested(changed[label])]
                done = span.stop
        end = max(self.text.find("\n}", done), done)
        added = [self._nested(new) for label, new in changed.items() if label not in self._places]
        return unit_of("".join([*pieces, self.text[done:end], *added, self.text[end:]]))

    def _nested(self, child: Unit | None) -> str:
        if child is None:
            return ""
        # Only inside a module does MLIR leave the dialect out of a module's name.
        dialect = "builtin." if child.text.startswith("module") and self.head.op != MODULE else ""
        return f"\n  {dialect}" + _LINE_START.sub("\n  ", child.text)

    def route_to_change(self, later: Unit) -> Route:
        """To the smallest unit that holds all the differences between the two."""
        changed = {
            label: child
            for label, child in later.children.items()
            if self.children.get(label) is not child
        }
        if len(changed) != 1 or self.with_children(changed) is not later:
            return ()
        ((label, child),) = changed.items()
        return (
            (label, *self.children[label].route_to_change(child)) if label in self.children else ()
        )

    def distance_to(self, other: Unit) -> int:
        """How many `words` only one of the two has, counted for each child by itself."""
        if other is self:
            return 0
        if self.children and self.children.keys() == other.children.keys():
            return sum(each.distance_to(other.children[at]) for at, each in self.children.items())
        return len(self.words ^ other.words)

    def renumbered(self) -> Unit:
        """Numbers the values of each function from 0. The generic form counts on across them."""
        if self.children:
            return self.with_children({at: each.renumbered() for at, each in self.children.items()})
        numbers: dict[str, dict[str, int]] = {"%": {}, "%arg": {}}

        def renumber(value: re.Match[str]) -> str:
            seen = numbers.get(value[1])
            return value[0] if seen is None else f"{value[1]}{seen.setdefault(value[0], len(seen))}"

        return unit_of(_NUMBERED_VALUE.sub(renumber, self.text))

    @cached_property
    def outline(self) -> frozenset[tuple[str, int]]:
        """The name and the depth of each unit inside it."""
        return frozenset((unit.name, len(route)) for route, unit in self.walk() if route)

    @cached_property
    def symbols(self) -> frozenset[str]:
        """Those that are defined inside it."""
        return frozenset(filter(None, (unit.head.symbol for route, unit in self.walk() if route)))

    @cached_property
    def words(self) -> frozenset[str]:
        """Its names, numbers and whole lines: what tells it from another of the same name."""
        words = re.findall(r"(?<![%\w])(?:@[\w$.-]+|[a-z_]+\.[\w.]+)|(?<![%\w])\d[\w.]*", self.text)
        return frozenset([*words, *self.text.split("\n")])


EMPTY_MODULE = "module {\n}"
