"""Reads a layout from text: as MLIR prints it, or pasted with the aliases that it refers to."""

import re
from dataclasses import fields
from difflib import get_close_matches
from functools import lru_cache

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.diagnostics import excerpt
from workbench.layouts.ownership import Numbers
from workbench.layouts.xegpu.attribute import Attribute, LayoutAttribute, SliceAttribute

_TOKEN = re.compile(r"//[^\n]*|#?[\w.$]+|-\d+|\S")
_START = re.compile(r"#xegpu\.(layout|slice)<")
_FIELDS = [field.name for field in fields(LayoutAttribute)]
_EXAMPLE = "#xegpu.layout<sg_layout = [4, 2], sg_data = [2, 8]>"


@lru_cache(maxsize=1024)
def parse_layout(text: str) -> Attribute:
    """The last layout in `text`, which may begin with definitions like `#a = #xegpu.layout<…>`."""
    parser = _Parser(text)
    found = parser.definition()
    while parser.peek():
        found = parser.definition()
    return found


@lru_cache(maxsize=1024)
def find_layout(text: str) -> Attribute | None:
    """The first layout inside other text, such as an `!xegpu.tensor_desc<…>` type."""
    start = _START.search(text)
    return _Parser(text[start.start() :]).attribute() if start else None


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = [token for token in _TOKEN.finditer(text) if not token[0].startswith("//")]
        self.at = 0
        self.aliases: dict[str, Attribute] = {}

    def peek(self, ahead: int = 0) -> str:
        at = self.at + ahead
        return self.tokens[at][0] if at < len(self.tokens) else ""

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        self.at += found
        return found

    def expect(self, *tokens: str, hint: str = "") -> None:
        for token in tokens:
            if not self.accept(token):
                raise self.error(f"expected `{token}`{hint}")

    def error(self, message: str) -> WorkbenchError:
        start = self.tokens[self.at].start() if self.peek() else len(self.text.rstrip())
        before = self.text[:start].split("\n")
        line, column = len(before), len(before[-1].encode()) + 1
        shown = excerpt(self.text, line, column)
        return WorkbenchError(f"Cannot read the layout, line {line}: {message}.\n{shown}", line)

    def definition(self) -> Attribute:
        if self.peek(1) != "=":
            return self.attribute()
        name = self.peek()
        if not name.startswith("#"):
            raise self.error(f"expected a layout such as {_EXAMPLE}")
        self.at += 2
        self.aliases[name] = self.attribute()
        return self.aliases[name]

    def attribute(self) -> Attribute:
        slices = 0
        while self.accept("#xegpu.slice"):
            self.expect("<")
            slices += 1
        found = self.innermost()
        if slices + str(found).count("<") > limits.NESTING_DEPTH:
            raise self.error(f"slices are nested more than {limits.NESTING_DEPTH} deep")
        for _ in range(slices):
            self.expect(",", "dims", "=", hint=", as in #xegpu.slice<#parent, dims = [0]>")
            found = SliceAttribute(found, self.numbers())
            self.expect(">")
        return found

    def innermost(self) -> Attribute:
        name = self.peek()
        if self.accept("#xegpu.layout"):
            return self.plain_layout()
        if name in self.aliases:
            self.at += 1
            return self.aliases[name]
        if name.startswith("#") and "." not in name:
            raise self.error(f"{name} is not defined; put its `{name} = …` line first")
        raise self.error(f"expected a layout such as {_EXAMPLE}")

    def plain_layout(self) -> LayoutAttribute:
        self.expect("<")
        given: dict[str, Numbers] = {}
        while not self.accept(">"):
            if given:
                self.expect(",", hint=" or `>`")
            name = self.peek()
            if name in given:
                raise self.error(f"{name} is given twice")
            if name not in _FIELDS:
                choices = get_close_matches(name, _FIELDS, 1) or _FIELDS
                raise self.error(f"expected {' or '.join(choices)}")
            self.expect(name, "=")
            given[name] = self.numbers()
        return LayoutAttribute(**given)

    def numbers(self) -> Numbers:
        self.expect("[")
        found: list[int] = []
        while not self.accept("]"):
            if found:
                self.expect(",", hint=" or `]`")
            if not re.fullmatch(r"-?[0-9]{1,18}", self.peek()):
                raise self.error("expected a whole number")
            found.append(int(self.peek()))
            self.at += 1
        return tuple(found)
