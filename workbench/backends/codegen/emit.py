"""Writes llvm-dialect text: modules, functions and scalar values."""

from __future__ import annotations

import operator
from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np

from workbench.contexts import holding
from workbench.ir.types import FLOAT_DTYPES

POINTER = "!llvm.ptr"

_current: ContextVar[Function] = ContextVar("function")


def is_complex(type_: str) -> bool:
    return type_.startswith("complex<")


def part_type(type_: str) -> str:
    return type_.removeprefix("complex<").removesuffix(">")


def size_of(type_: str) -> int:
    """Bytes in memory. As in NumPy, odd integer widths take the next size up."""
    if is_complex(type_):
        return 2 * size_of(part_type(type_))
    if type_ in FLOAT_DTYPES:
        return int(np.dtype(FLOAT_DTYPES[type_]).itemsize)
    return 8 if type_ == POINTER else 1 << (-(-int(type_[1:]) // 8) - 1).bit_length()


def spelled(type_: str) -> str:
    """LLVM's type. Floats that hardware may lack are held as their bits."""
    if is_complex(type_):
        return f"!llvm.struct<({part_type(type_)}, {part_type(type_)})>"
    is_emulated = type_ in FLOAT_DTYPES and type_ not in ("f16", "f32", "f64")
    return f"i{8 * size_of(type_)}" if is_emulated else type_


@dataclass(frozen=True, eq=False)
class Root:
    """Stands for one allocation. Accesses under different roots cannot overlap."""

    holds_value: bool = False
    """A buffer behind a vector or tensor, which no memref can reach."""
    on_heap: bool = False

    def overlaps(self, other: Root) -> bool:
        if self is other:
            return True
        return ANY_MEMORY in (self, other) and not (self.holds_value or other.holds_value)


ANY_MEMORY = Root(on_heap=True)


@dataclass(frozen=True, eq=False)
class Scalar:
    """An SSA value or a constant. Its operators are integer arithmetic, folded where possible."""

    name: str
    type: str
    function: Function | None = None
    """`None` for a constant, whose name is its literal."""
    known: int | None = None
    root: Root | None = None
    """The allocation that it points into, kept through casts to integers."""
    alignment: int | None = None
    """Of an address, the most that an access through it may assume; by default its own size."""

    def __bool__(self) -> bool:
        raise TypeError("This value is known only at run time.")

    def __add__(self, other: Index) -> Scalar:
        return binary("add", self, other)

    def __sub__(self, other: Index) -> Scalar:
        return binary("sub", self, other)

    def __rsub__(self, other: Index) -> Scalar:
        return binary("sub", other, self)

    def __mul__(self, other: Index) -> Scalar:
        return binary("mul", self, other)

    def __floordiv__(self, other: Index) -> Scalar:
        """For operands that are not negative; so is `%`."""
        return binary("udiv", self, other)

    def __mod__(self, other: Index) -> Scalar:
        return binary("urem", self, other)

    def __and__(self, other: Index) -> Scalar:
        return binary("and", self, other)

    def __or__(self, other: Index) -> Scalar:
        return binary("or", self, other)

    def __invert__(self) -> Scalar:
        return binary("xor", self, -1)

    __radd__, __rmul__, __rand__ = __add__, __mul__, __and__


Index = int | Scalar


def integer(value: int, type_: str = "i64") -> Scalar:
    half = 1 << (int(type_[1:]) - 1)
    value = (int(value) + half) % (2 * half) - half
    return Scalar(str(value), type_, known=value)


TRUE, FALSE = integer(1, "i1"), integer(0, "i1")
NULL = Scalar("null", POINTER)


def constant(value: Any, type_: str) -> Scalar:
    if is_complex(type_):
        parts = (constant(part, part_type(type_)) for part in (np.real(value), np.imag(value)))
        return Scalar(f"[{', '.join(f'{part.name} : {part.type}' for part in parts)}]", type_)
    if type_ not in FLOAT_DTYPES:
        return integer(value, type_)
    with np.errstate(all="ignore"):
        bits = np.asarray(value).astype(FLOAT_DTYPES[type_]).view(f"u{size_of(type_)}")
    return Scalar(f"0x{int(bits):X}", type_)


def scalar(value: Index, type_: str = "i64") -> Scalar:
    return value if isinstance(value, Scalar) else integer(value, type_)


def known(value: Index) -> int | None:
    return value.known if isinstance(value, Scalar) else value


@dataclass(eq=False)
class Module:
    constant_space: int = 0
    definitions: dict[Any, str] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=count)

    def fresh(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def text(self) -> str:
        return "\n".join(self.definitions.values())


class Function:
    """A function being written. Values of another function that it uses become its `captures`."""

    def __init__(self, module: Module, name: str) -> None:
        self.module, self.name = module, name
        self.parameters: list[Scalar] = []
        self.captures: dict[str, tuple[Scalar, Scalar]] = {}
        """Each captured value, and the parameter that carries it."""
        self.prologue: list[str] = []
        self.lines: list[str] = []
        self.memo: ChainMap[Any, Any] = ChainMap()
        """Values at hand where code is being written. Each nested scope adds a map."""
        self.stack_bytes = 0
        self._constants: dict[tuple[str, str], str] = {}

    def writing(self) -> AbstractContextManager[None]:
        return holding(_current, self)

    @contextmanager
    def at_start(self) -> Iterator[None]:
        """Code without branches that is written here goes first, so its values serve everywhere."""
        lines, memo = self.lines, self.memo
        self.lines, self.memo = self.prologue, ChainMap()
        yield
        self.lines, self.memo = lines, memo

    def value(self, type_: str) -> Scalar:
        return Scalar(self.module.fresh(f"%{self.name[0]}"), type_, self)

    def parameter(self, type_: str) -> Scalar:
        self.parameters.append(self.value(type_))
        return self.parameters[-1]

    def reference(self, value: Scalar) -> str:
        if value.function is self:
            return value.name
        if value.function is not None:
            if value.name not in self.captures:
                self.captures[value.name] = value, self.value(value.type)
            return self.captures[value.name][1].name
        key = value.name, spelled(value.type)
        if key not in self._constants:
            name = self._constants[key] = self.value(value.type).name
            typed = key[0] if is_complex(value.type) else f"{key[0]} : {key[1]}"
            literal = "zero" if value is NULL else f"constant({typed})"
            self.prologue.append(f"{name} = llvm.mlir.{literal} : {key[1]}")
        return self._constants[key]

    def all_parameters(self) -> list[Scalar]:
        return [*self.parameters, *(inner for _, inner in self.captures.values())]

    def finish(
        self, tail: str = "", linkage: str = "", notes: Callable[[Scalar], str] = lambda _: ""
    ) -> None:
        """Adds it to the module. `tail` follows the parameters, and `notes` each of them."""
        listed = ", ".join(f"{p.name}: {spelled(p.type)}{notes(p)}" for p in self.all_parameters())
        body = "\n  ".join(self.prologue + self.lines)
        self.module.definitions[self.name] = (
            f"llvm.func {linkage}@{self.name}({listed}){tail} {{\n  {body}\n}}"
        )


def current() -> Function:
    return _current.get()


def statement(template: str, *operands: Scalar) -> None:
    """Writes one op. Each `%s` stands for an operand."""
    function = current()
    function.lines.append(template % tuple(map(function.reference, operands)))


def impure(type_: str, template: str, *operands: Scalar) -> Scalar:
    result = current().value(type_)
    statement(f"%s = {template}", result, *operands)
    return result


def pure(type_: str, template: str, *operands: Scalar) -> Scalar:
    """As `impure`, but an equal op that is at hand is used again."""
    key = type_, template, *(operand.name for operand in operands)
    memo = current().memo
    if (result := memo.get(key)) is None:
        result = memo[key] = impure(type_, template, *operands)
    assert isinstance(result, Scalar)
    return result


def call(name: str, type_: str | None, *operands: Scalar, declare: bool = True) -> Scalar:
    signature = f"({', '.join(spelled(operand.type) for operand in operands)})"
    if declare:
        result = f" -> {type_}" if type_ else ""
        current().module.definitions[name] = f"llvm.func @{name}{signature}{result}"
    text = (
        f"llvm.call @{name}({', '.join(['%s'] * len(operands))}) : {signature} -> {type_ or '()'}"
    )
    if type_:
        return impure(type_, text, *operands)
    statement(text, *operands)
    return NULL


_FOLDS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
_FOLDS_OF_POSITIVES = {"udiv": operator.floordiv, "sdiv": operator.floordiv, "urem": operator.mod}
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "and": -1, "or": 0, "xor": 0, "udiv": 1, "sdiv": 1}
_ABSORBING = {"mul": 0, "and": 0, "or": -1}


def _alike(left: Index, right: Index) -> tuple[Scalar, Scalar]:
    type_ = next((side.type for side in (left, right) if isinstance(side, Scalar)), "i64")
    return scalar(left, type_), scalar(right, type_)


def binary(name: str, left: Index, right: Index) -> Scalar:
    a, b = _alike(left, right)
    if a.known is not None and name in _FOLDS and name != "sub":
        a, b = b, a
    if b.known is not None:
        if a.known is not None and name in _FOLDS:
            return integer(_FOLDS[name](a.known, b.known), a.type)
        if a.known is not None and name in _FOLDS_OF_POSITIVES and a.known >= 0 < b.known:
            return integer(_FOLDS_OF_POSITIVES[name](a.known, b.known), a.type)
        if b.known == _NEUTRAL.get(name):
            return a
        if b.known == _ABSORBING.get(name):
            return b
        if (name, b.known) == ("urem", 1):
            return integer(0, a.type)
    result = pure(a.type, f"llvm.{name} %s, %s : {spelled(a.type)}", a, b)
    if name == "add" and (a.root is None) != (b.root is None):
        return replace(result, root=a.root or b.root)
    return result


def compare(predicate: str, left: Index, right: Index) -> Scalar:
    """`predicate` is one of `llvm.icmp`'s: `eq`, `slt`, `ult` and so on."""
    a, b = _alike(left, right)
    if a.known is None or b.known is None:
        return pure("i1", f'llvm.icmp "{predicate}" %s, %s : {spelled(a.type)}', a, b)
    x, y = (a.known % 2**128, b.known % 2**128) if predicate[0] == "u" else (a.known, b.known)
    return integer(getattr(operator, predicate[-2:])(x, y), "i1")


def select(condition: Scalar, left: Index, right: Index) -> Scalar:
    a, b = _alike(left, right)
    if condition.known is not None:
        return a if condition.known else b
    return pure(a.type, f"llvm.select %s, %s, %s : i1, {spelled(a.type)}", condition, a, b)


def cast(name: str, value: Scalar, type_: str) -> Scalar:
    """One of LLVM's casts. Between types that LLVM spells alike it only renames the type."""
    before, after = spelled(value.type), spelled(type_)
    if before == after:
        return replace(value, type=type_, known=value.known if type_ == value.type else None)
    if value.known is not None and name in ("sext", "zext", "trunc"):
        return integer(
            value.known % (1 << int(before[1:])) if name == "zext" else value.known, type_
        )
    return replace(pure(type_, f"llvm.{name} %s : {before} to {after}", value), root=value.root)


def resize(value: Scalar, type_: str, signed: bool = True) -> Scalar:
    wider = int(type_[1:]) > int(value.type[1:])
    return cast(("sext" if signed else "zext") if wider else "trunc", value, type_)
