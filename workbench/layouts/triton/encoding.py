"""Reads a `#ttg.*` attribute from text, which may be a type and may begin with aliases."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.syntax import body_of, keywords_of, split_outside_brackets
from workbench.layouts.ownership import Numbers
from workbench.wording import shortened

_ALIAS = re.compile(r"#\w+\b(?![.<])")
_DEFINITION = re.compile(r"(#\w+) ?= ?")
_TYPE = re.compile(r"(?:tensor|![\w.]+)<((?:\d+x)*)(.*?), ?(#.*)>")
_SIZES = re.compile(r"\d+(x\d+)*")
_NUMBER = re.compile(r"\d{1,9}")
_LONGEST_TEXT = 2**16


@dataclass(frozen=True)
class Encoding:
    """An attribute such as `#ttg.blocked<{...}>`."""

    text: str

    @property
    def kind(self) -> str:
        return self.text.removeprefix("#ttg.").partition("<")[0].strip()

    def get(self, name: str, default: Any = None) -> Any:
        """A field: a number, a bool, nested tuples of numbers, or another encoding."""
        braces = self.text[self.text.find("{") + 1 : self.text.rfind("}")]
        if (text := keywords_of(f"<{braces}>").get(name)) is not None:
            return _read_value(text)
        if default is None:
            raise WorkbenchError(f"#ttg.{self.kind} needs the field {name}: {shortened(self.text)}")
        return default

    def sizes(self, name: str, rank: int | None = None, default: Numbers | None = None) -> Numbers:
        """A field that is a power of two for each axis."""
        sizes = self.get(name, default)
        if not (isinstance(sizes, tuple) and sizes and all(map(is_power_of_two, sizes))):
            raise WorkbenchError(f"{name} of #ttg.{self.kind} must be a list of powers of two.")
        if rank not in (None, len(sizes)):
            raise WorkbenchError(f"{name} of #ttg.{self.kind} must have {rank} entries.")
        return sizes

    def size(self, name: str, default: int | None = None) -> int:
        """A field that is one power of two."""
        if not is_power_of_two(size := self.get(name, default)):
            raise WorkbenchError(f"{name} of #ttg.{self.kind} must be a power of two.")
        return int(size)

    @property
    def order(self) -> Numbers:
        """The axes, fastest first."""
        return self.axes("order")

    def axes(self, name: str, rank: int | None = None) -> Numbers:
        """A field that names each axis once."""
        axes = self.get(name)
        is_order = isinstance(axes, tuple) and axes and set(axes) == set(range(len(axes)))
        if not is_order or rank not in (None, len(axes)):
            raise WorkbenchError(f"{name} of #ttg.{self.kind} must name each axis once.")
        return tuple(axes)

    @property
    def parent(self) -> Encoding:
        if not isinstance(parent := self.get("parent"), Encoding):
            raise WorkbenchError(f"parent of #ttg.{self.kind} must be a layout.")
        return parent

    def bases(self, name: str) -> list[Numbers]:
        """A field that lists a step along each axis for each bit."""
        bases = self.get(name, ())
        is_table = isinstance(bases, tuple) and all(isinstance(basis, tuple) for basis in bases)
        if not is_table or not all(isinstance(n, int) for basis in bases for n in basis):
            raise WorkbenchError(f"{name} of #ttg.{self.kind} must be like [[0, 1], [1, 0]].")
        return list(bases)


class Encoded(NamedTuple):
    """An encoding, with what the type around it says."""

    encoding: Encoding
    shape: Numbers | None = None
    element: str | None = None


def is_power_of_two(number: object) -> bool:
    return isinstance(number, int) and number > 0 and number.bit_count() == 1


def read_encoded(text: str) -> Encoded:
    """The last attribute or type in the text."""
    text = _expand_aliases(" ".join(re.sub(r"//.*", "", text).split()))
    if not (typed := _TYPE.fullmatch(text)):
        return Encoded(_read_encoding(text))
    encoding, *rest = split_outside_brackets(typed[3])
    # A slice of a buffer ends with the shape of the whole, which is what the layout applies to.
    sizes = rest[-1] if rest and _SIZES.fullmatch(rest[-1]) else typed[1]
    shape = tuple(map(int, re.findall(r"\d+", sizes)))
    return Encoded(_read_encoding(encoding), shape, typed[2])


def _expand_aliases(text: str) -> str:
    aliases = {"#smem": "#ttg.shared_memory"}

    def expand(part: str) -> str:
        if unknown := [name for name in _ALIAS.findall(part) if name not in aliases]:
            raise WorkbenchError(f"{unknown[0]} is not defined; put its `{unknown[0]} = …` first.")
        part = _ALIAS.sub(lambda alias: aliases[alias[0]], part)
        if len(part) > _LONGEST_TEXT or max(map(part.count, "<[")) > 4 * limits.NESTING_DEPTH:
            raise WorkbenchError("This layout is too long to read.")
        return part

    name, last = None, ""
    for part in split_outside_brackets(_DEFINITION.sub(r"\1= ", text), " "):
        if part.endswith("="):
            name = part[:-1]
        else:
            last = aliases[name or ""] = expand(part)
            name = None
    return last


def _read_encoding(text: str) -> Encoding:
    if not re.fullmatch(r"#ttg\.\w+<.*\{.*\}.*>", text) or not body_of(text):
        raise WorkbenchError(
            f"Cannot read the layout {shortened(text)}. It should be like #ttg.blocked<{{...}}>."
        )
    return Encoding(text)


def _read_value(text: str) -> Any:
    if text.startswith("#"):
        return _read_encoding(text)
    if text.startswith("[") and text.endswith("]") and text.count("[[[") == 0:
        return tuple(map(_read_value, split_outside_brackets(text[1:-1])))
    if text in ("true", "false"):
        return text == "true"
    if not _NUMBER.fullmatch(text):
        raise WorkbenchError(f"Cannot read `{shortened(text)}` in the layout: expected a number.")
    return int(text)
