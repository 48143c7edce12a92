"""Integers as Python holds them, and expressions of them whose range is known."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from workbench.interpreter.memory.place import held_dtype
from workbench.interpreter.numeric.integers import width_of
from workbench.interpreter.numeric.values import Undefined
from workbench.ir.types import IntegerType, TensorType, Type

Convert = Callable[[Any], Any]


def is_integer(type_: Type) -> bool:
    """Whether its values are held as `int`, sign-extended."""
    if isinstance(type_, IntegerType):
        return 1 < type_.width <= 64 and not type_.unsigned
    return type_.text.startswith("!llvm.ptr")


def is_bit(type_: Type) -> bool:
    """Whether its values are held as `bool`."""
    return type_.text == "i1"


@cache
def to_python(type_: Type) -> Convert:
    """What is `Undefined` stays so, and makes any template that computes with it raise."""
    if not (is_integer(type_) or is_bit(type_)):
        return same
    plain = bool if is_bit(type_) else int
    return lambda value: plain(value) if isinstance(value, (np.generic, np.ndarray)) else value


@cache
def to_numpy(type_: Type) -> Convert:
    if isinstance(type_, TensorType):
        return _settled
    if not (is_integer(type_) or is_bit(type_)):
        return same
    typed = held_dtype(type_).type
    return lambda value: typed(value) if isinstance(value, int) else value


def _settled(tensor: Any) -> Any:
    """Written code fills a tensor without looking whether any of it is still undefined."""
    return tensor.data if type(tensor) is Undefined and not tensor.where.any() else tensor


def same(value: Any) -> Any:
    return value


def limits_of(type_: Type) -> tuple[int, int]:
    half = 1 << width_of(type_) - 1
    return -half, half - 1


@dataclass(frozen=True)
class BoundedInteger:
    """An expression and the bounds of its value. They save most checks for overflow and sign."""

    text: str
    least: int
    most: int

    @staticmethod
    def of(number: BoundedInteger | int) -> BoundedInteger:
        return (
            number
            if isinstance(number, BoundedInteger)
            else BoundedInteger(f"({number:d})", number, number)
        )

    def __str__(self) -> str:
        return self.text

    def __add__(self, other: BoundedInteger | int) -> BoundedInteger:
        return self._monotonic("+", operator.add, other)

    def __sub__(self, other: BoundedInteger | int) -> BoundedInteger:
        return self._monotonic("-", operator.sub, other)

    def __mul__(self, other: BoundedInteger | int) -> BoundedInteger:
        return self._monotonic("*", operator.mul, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> BoundedInteger:
        return BoundedInteger(f"(-{self})", -self.most, -self.least)

    def __floordiv__(self, positive: BoundedInteger | int) -> BoundedInteger:
        return self._monotonic("//", operator.floordiv, positive)

    def __mod__(self, positive: BoundedInteger | int) -> BoundedInteger:
        divisor = BoundedInteger.of(positive)
        return BoundedInteger(f"({self} % {divisor})", 0, divisor.most - 1)

    def __lshift__(self, count: BoundedInteger) -> BoundedInteger:
        return self._monotonic("<<", operator.lshift, count)

    def __rshift__(self, count: BoundedInteger) -> BoundedInteger:
        return self._monotonic(">>", operator.rshift, count)

    def __and__(self, other: BoundedInteger) -> BoundedInteger:
        ceilings = [each.most for each in (self, other) if each.least >= 0]
        both = self._bitwise("&", other)
        return BoundedInteger(both.text, 0, min(ceilings)) if ceilings else both

    def __or__(self, other: BoundedInteger) -> BoundedInteger:
        return self._bitwise("|", other)

    def __xor__(self, other: BoundedInteger) -> BoundedInteger:
        return self._bitwise("^", other)

    def either(self, condition: str, other: BoundedInteger) -> BoundedInteger:
        text = f"({self} if {condition} else {other})"
        return BoundedInteger(text, min(self.least, other.least), max(self.most, other.most))

    def _monotonic(
        self, symbol: str, function: Callable[[int, int], int], given: BoundedInteger | int
    ) -> BoundedInteger:
        other = BoundedInteger.of(given)
        ends = [function(a, b) for a in (self.least, self.most) for b in (other.least, other.most)]
        return BoundedInteger(f"({self} {symbol} {other})", min(ends), max(ends))

    def _bitwise(self, symbol: str, other: BoundedInteger) -> BoundedInteger:
        least = min(self.least, other.least)
        span = 1 << max(self.most, other.most, ~least).bit_length()
        return BoundedInteger(f"({self} {symbol} {other})", -span if least < 0 else 0, span - 1)
