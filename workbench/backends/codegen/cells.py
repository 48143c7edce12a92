"""Variables of any type, for the values that loops and branches carry."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

from workbench.backends.codegen.emit import Root, Scalar, known, scalar, size_of
from workbench.backends.codegen.flow import Variable
from workbench.backends.codegen.moves import apart_from, copy, owning
from workbench.backends.codegen.target import Growing, machine
from workbench.backends.codegen.tiles import StridedView, Tile, Unlowerable, count_of, preferring
from workbench.ir.types import MemRefType, TensorType, Type


def _mapped(value: Any, change: Callable[[Scalar | Tile], Any]) -> Any:
    """Changes each scalar and tile inside a view, descriptor or tuple."""
    if isinstance(value, Scalar | Tile):
        return change(value)
    if isinstance(value, StridedView):
        value = replace(
            value,
            offset=scalar(value.offset),
            shape=tuple(map(scalar, value.shape)),
            strides=tuple(map(scalar, value.strides)),
        )
    if isinstance(value, tuple):
        return tuple(_mapped(item, change) for item in value)
    if is_dataclass(value) and not isinstance(value, type | Type):
        return replace(
            value, **{f.name: _mapped(getattr(value, f.name), change) for f in fields(value)}
        )
    return value


def leaves(value: Any) -> list[Scalar | Tile]:
    found: list[Scalar | Tile] = []
    _mapped(value, found.append)
    return found


def refilled(template: Any, parts: Iterator[Any]) -> Any:
    """A value like the template, with those leaves."""
    return _mapped(template, lambda _: next(parts))


def as_typed(value: Any, type_: Type) -> Any:
    """A view, with what its type says in place of what is known only at run time."""
    if not (
        isinstance(type_, MemRefType) and type_.shape is not None and type_.strides is not None
    ):
        return value
    offset = value.offset if type_.offset is None else type_.offset
    shape, strides = preferring(type_.shape, value.shape), preferring(type_.strides, value.strides)
    return replace(value, offset=offset, shape=shape, strides=strides)


class _TileVariable:
    def __init__(self, first: Tile, static: Sequence[int | None], adopt: bool) -> None:
        self._type = first.type
        self._sizes = [Variable("i64") if size is None else size for size in static]
        self._growing = Growing() if None in static else None
        self._fixed: StridedView | None = None
        if self._growing is None:
            self._fixed = first.buffer if adopt else machine().buffer(first.shape, first.type)
        self.root = self._fixed.root if self._fixed else Root(holds_value=True)

    def holds(self, tile: Tile) -> bool:
        return tile.buffer is not None and tile.buffer.root is self.root

    def _view(self) -> StridedView:
        if self._growing is None:
            assert self._fixed
            return self._fixed
        shape = [size.get() if isinstance(size, Variable) else size for size in self._sizes]
        return StridedView.dense(
            replace(self._growing.pointer(), root=self.root), self._type, shape
        )

    def get(self) -> Tile:
        return owning(self._view())

    def set(self, tile: Tile) -> None:
        if self._growing:
            self._growing.at_least(count_of(tile.shape) * size_of(tile.type))
        for size, given in zip(self._sizes, tile.shape, strict=True):
            if isinstance(size, Variable):
                size.set(given)
        copy(tile, self._view())


class Cells:
    """Variables for values of the given types. The first assignment gives them their form."""

    def __init__(self, types: Sequence[Type]) -> None:
        self._types = types
        self._template: tuple[Any, ...] | None = None
        self._variables: list[Any] = []

    def set(self, values: Sequence[Any], spare: Sequence[bool] = ()) -> None:
        """Assigns all at once. A tile that is `spare` gives its buffer, in place of a copy."""
        if self._template is None:
            self._template = tuple(values)
            for index, (value, type_) in enumerate(zip(values, self._types, strict=True)):
                adopt = bool(spare) and spare[index]
                self._variables += [_variable(leaf, type_, adopt) for leaf in leaves(value)]
        parts = leaves(tuple(values))
        if len(parts) != len(self._variables):
            raise Unlowerable("it carries an unranked value whose rank varies")
        changes = [
            (variable, part)
            for variable, part in zip(self._variables, parts, strict=True)
            if not (isinstance(part, Tile) and variable.holds(part))
        ]
        roots = [variable.root for variable, part in changes if isinstance(part, Tile)]
        changes = [(v, apart_from(p, *roots) if isinstance(p, Tile) else p) for v, p in changes]
        for variable, part in changes:
            variable.set(part)

    def get(self) -> list[Any]:
        if self._template is None:
            raise Unlowerable("it never yields its results")
        values = refilled(self._template, (variable.get() for variable in self._variables))
        return [as_typed(value, type_) for value, type_ in zip(values, self._types, strict=True)]


def _variable(first: Scalar | Tile, type_: Type, adopt: bool) -> Variable | _TileVariable:
    if isinstance(first, Scalar):
        return Variable(first.type)
    static: Sequence[int | None] = [known(size) for size in first.shape]
    if isinstance(type_, TensorType):
        static = [None] * len(first.shape) if type_.shape is None else type_.shape
    return _TileVariable(first, static, adopt)
