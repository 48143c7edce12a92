"""WebAssembly text: expressions, and the function that is being written.

Nothing that the user wrote enters the text, apart from numbers.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from itertools import count
from typing import Any

from workbench.ir.types import IntegerType, Type

I64, I1 = IntegerType("i64", 64), IntegerType("i1", 1)
TRUE = "(i32.const 1)"
"""A condition is the text of an i32. One that never holds is the empty string."""
_NAME = re.compile(r"\$(i32|i64|f32|f64|v128|label)_(\d+)")
_UNLIKELY = '(@metadata.code.branch_hint "\\00")'


class Unsuited(Exception):
    """An op has no compiled form for these types or attributes, so its plain meaning runs it."""


@dataclass(frozen=True, slots=True)
class Expr:
    """A scalar, as an expression without effects. The operators are those of 64-bit integers.

    Each integer is held in an i64, sign-extended, and a true `i1` is 1. A 16-bit float is held in
    an f32.
    """

    text: str
    type: Type = I64
    note: str = ""
    """The text of an i32 that is not 0 if the value is undefined. Empty if it never is."""
    constant: Any = None
    cell: int | None = None
    """An address at which the value lies too."""
    lane_bytes: int = 0
    """If it is a v128 of several elements, as its note then is, the size of each one's lane."""

    @property
    def is_wide(self) -> bool:
        return self.lane_bytes > 0

    @property
    def kind(self) -> str:
        return "v128" if self.is_wide else kind_of(self.type)

    def __str__(self) -> str:
        return self.text

    def __add__(self, other: Expr | int) -> Expr:
        other = number(other)
        if 0 in (self.constant, other.constant):
            return other if self.constant == 0 else self
        return self._combine("add", other)

    def __sub__(self, other: Expr | int) -> Expr:
        other = number(other)
        return self if other.constant == 0 else self._combine("sub", other)

    def __mul__(self, other: Expr | int) -> Expr:
        other = number(other)
        if 0 in (self.constant, other.constant):
            return number(0)
        if 1 in (self.constant, other.constant):
            return other if self.constant == 1 else self
        return self._combine("mul", other)

    def _combine(self, name: str, other: Expr) -> Expr:
        if None in (self.constant, other.constant):
            return Expr(f"(i64.{name} {self} {other})")
        return number(getattr(operator, name)(self.constant, other.constant))


def kind_of(type_: Type) -> str:
    return "i64" if isinstance(type_, IntegerType) else "f64" if type_.text == "f64" else "f32"


def number(value: Expr | int, type_: Type = I64) -> Expr:
    if isinstance(value, Expr):
        return value
    wrapped = (int(value) + 2**63) % 2**64 - 2**63
    return Expr(f"(i64.const {wrapped})", type_, constant=wrapped)


def compare(name: str, left: Expr | int, right: Expr | int) -> str:
    """Compares two integers with an instruction such as `ne` or `lt_u`."""
    left, right = number(left), number(right)
    if None in (left.constant, right.constant):
        return "" if name == "ne" and left.text == right.text else f"(i64.{name} {left} {right})"
    numbers = [x.constant % 2**64 if name.endswith("_u") else x.constant for x in (left, right)]
    return TRUE if getattr(operator, name[:2])(*numbers) else ""


def any_of(*conditions: str) -> str:
    given = [condition for condition in dict.fromkeys(conditions) if condition]
    return reduce("(i32.or {} {})".format, given) if given else ""


def negate(condition: str) -> str:
    return f"(i32.eqz {condition})" if condition else TRUE


def choose(condition: str, first: Expr, second: Expr) -> Expr:
    if condition in ("", TRUE):
        return first if condition else second
    return Expr(f"(select {first} {second} {condition})", first.type)


class WasmFunction:
    """The body of the function being written, and the helper functions that it calls."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.helpers: dict[str, str] = {}
        """Their names, by their text."""
        self.slow_path = ""
        """The label to which a failed guard branches."""
        self.is_guarded = False
        self._numbers = count()

    def add(self, *lines: str) -> None:
        self.lines += lines

    def name(self, kind: str) -> str:
        """Makes up the name of a new local of this kind, or of a `label`."""
        return f"${kind}_{next(self._numbers)}"

    def keep(self, kind: str, text: str) -> str:
        """Evaluates the text now, and returns an expression for its value."""
        self.add(f"{text} local.set {(name := self.name(kind))}")
        return f"(local.get {name})"

    def let(self, value: Expr) -> Expr:
        """Evaluates an expression and its note now, so that each later use is short."""
        text, note = value.text, value.note
        if value.constant is None and not text.startswith("(local.get"):
            text = self.keep(value.kind, text)
        if note and not re.fullmatch(r"\(local.get \S+\)", note):
            note = self.keep("v128" if value.is_wide else "i32", note)
        return replace(value, text=text, note=note)

    def variable(self, type_: Type = I64, has_note: bool = False) -> Expr:
        note = f"(local.get {self.name('i32')})" if has_note else ""
        return Expr(f"(local.get {self.name(kind_of(type_))})", type_, note)

    def set(self, *pairs: tuple[Expr, Expr]) -> None:
        """Assigns to variables, all at once."""
        texts = [(target.text, source.text) for target, source in pairs]
        texts += [(to.note, source.note or "(i32.const 0)") for to, source in pairs if to.note]
        self.add(*(source for _, source in texts))
        self.add(*(target.replace("local.get", "local.set") for target, _ in texts[::-1]))

    def guard(self, *troubles: str) -> None:
        """Leaves the op to its plain meaning if one of these conditions holds."""
        for trouble in dict.fromkeys(filter(None, troubles)):
            self.add(f"{trouble} {_UNLIKELY} br_if {self.slow_path}")
            self.is_guarded = True

    @contextmanager
    def block(self, kind: str = "block") -> Iterator[str]:
        """Opens a `block` or a `loop`, and gives its label."""
        self.add(f"{kind} {(label := self.name('label'))}")
        yield label
        self.add("end")

    @contextmanager
    def attempt(self, done: str) -> Iterator[None]:
        """Encloses code that ends at the label `done`, or else goes on below if a guard fails."""
        outer = self.slow_path, self.is_guarded
        with self.block() as self.slow_path:
            yield
            self.add(f"br {done}")
        self.slow_path, self.is_guarded = outer

    @contextmanager
    def when(self, condition: str, is_rare: bool = False) -> Iterator[None]:
        """Opens an `if`, inside which the line `else` may be added."""
        self.add(f"{condition or '(i32.const 0)'} {_UNLIKELY * is_rare} if")
        yield
        self.add("end")

    @contextmanager
    def count(self, lower: Expr, upper: Expr, step: Expr, sign: str = "s") -> Iterator[Expr]:
        """Opens a loop, and gives its counter. The step must be positive."""
        counter = self.variable()
        self.set((counter, lower))
        with self.when(compare(f"lt_{sign}", lower, upper)), self.block("loop") as again:
            yield counter
            self.add(compare("gt_u", upper - counter, step))  # the sum itself might wrap
            self.set((counter, counter + step))
            self.add(f"br_if {again}")

    @contextmanager
    def outlined(self) -> Iterator[None]:
        """Moves what is written inside to a helper, which equal code shares.

        The locals from outside that it reads become the helper's parameters. It must set none.
        """
        outer, first = (self.slow_path, self.is_guarded), next(self._numbers)
        start, self.slow_path, self.is_guarded = len(self.lines), "$slow", False
        try:
            yield
        finally:
            may_fail, (self.slow_path, self.is_guarded) = self.is_guarded, outer
        body = "\n".join(self.lines[start:])
        del self.lines[start:]
        found = dict.fromkeys(_NAME.findall(body))
        names = {key: f"${key[0]}_{at}" for at, key in enumerate(found)}
        given = [key for key in found if int(key[1]) < first]
        body = _NAME.sub(lambda match: names[match[1], match[2]], body)
        head = "".join(f"(param {names[key]} {key[0]})" for key in given)
        own = declare_locals(" ".join(names[key] for key in found if key not in given))
        text = f"{head} (result i32) {own} block $slow {body} (return (i32.const 0)) end {TRUE}"
        helper = self.helpers.setdefault(text, f"$helper{len(self.helpers)}")
        call = f"(call {helper} {' '.join(f'(local.get ${kind}_{at})' for kind, at in given)})"
        if may_fail:
            self.guard(call)
        else:
            self.add(f"{call} drop")


def declare_locals(text: str) -> str:
    names = dict.fromkeys(_NAME.findall(text))
    return " ".join(f"(local ${kind}_{at} {kind})" for kind, at in names if kind != "label")
