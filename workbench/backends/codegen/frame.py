"""Walks the program and hands each op to its lowering. Decides when a lazy tile must be stored."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import import_module
from typing import Any, Literal, TypeVar

from workbench.backends.codegen.moves import stored
from workbench.backends.codegen.target import machine
from workbench.backends.codegen.tiles import (
    HEAVY,
    StridedView,
    Tile,
    Unconverted,
    Unlowerable,
    aligned_to,
    preferring,
)
from workbench.backends.sizes import refuse_huge_values
from workbench.errors import WorkbenchError
from workbench.ir.model import Block, Op, Value
from workbench.ir.types import TensorType, Type, VectorType
from workbench.lowering.stage import Stage
from workbench.runs.request import RunRequest, Unsupported

Effect = Literal["memory", "values"]
"""What an op may write: memrefs, or in place the buffer of a vector or tensor that it replaces."""
BOTH: tuple[Effect, ...] = ("memory", "values")

_Handler = TypeVar("_Handler", bound=Callable[..., Any])
_HANDLERS: dict[str, tuple[Callable[..., Any], tuple[Effect, ...]]] = {}
_DEEPEST_FUSION = 96


def lowers(*names: str, writes: Sequence[Effect] = ()) -> Callable[[_Handler], _Handler]:
    """Registers `handler(frame, op, *operands)`, which gives the op's result or a list of them.

    `dialect.*` stands for the ops of a dialect that have no handler of their own.
    """

    def register(handler: _Handler) -> _Handler:
        _HANDLERS.update(dict.fromkeys(names, (handler, tuple(writes))))
        return handler

    return register


@cache
def _lookup(name: str) -> tuple[Callable[..., Any] | None, tuple[Effect, ...]]:
    package = import_module(f"{__package__}.dialects")
    for file in pkgutil.iter_modules(package.__path__):
        import_module(f"{package.__name__}.{file.name}")
    return _HANDLERS.get(name) or _HANDLERS.get(f"{name.partition('.')[0]}.*") or (None, ())


@contextmanager
def blaming(op: Op) -> Iterator[None]:
    """Whatever goes wrong inside becomes the reason why this op cannot be compiled."""
    try:
        yield
    except (Unsupported, RecursionError):
        raise
    except Exception as error:  # valid IR has more forms than any lowering foresees
        reason = str(error).rstrip(".") if isinstance(error, WorkbenchError) else repr(error)
        message = f"line {op.line}: cannot compile {op.name}: {reason}."
        raise Unsupported(message, op.line) from error


@dataclass
class _Life:
    """The uses of one vector or tensor."""

    uses: int = 0
    last: Op | None = None
    """The last op of its block that uses it, or holds an op that does."""
    nested: bool = False
    """`last` uses it in a region, or more than once."""
    repeated: bool = False
    crosses: set[Effect] = field(default_factory=set)
    """What may be written between its definition and a use."""


def _lives(function: Op) -> dict[Value, _Life]:
    ops = list(function.walk())
    effects: dict[Op, set[Effect]] = {}
    for op in reversed(ops):
        effects[op] = set(_lookup(op.name)[1]).union(*(effects[inner] for inner in op.children()))
    writes_before: dict[Op | Block, dict[Effect, int]] = {}
    for block in (block for op in ops for region in op.regions for block in region):
        counts = writes_before[block] = dict.fromkeys(BOTH, 0)
        for op in block.ops:
            writes_before[op] = counts
            counts = {effect: n + (effect in effects[op]) for effect, n in counts.items()}

    lives: dict[Value, _Life] = {}
    for op in ops:
        for value in op.operands:
            if not isinstance(value.type, VectorType | TensorType):
                continue
            life, owner = lives.setdefault(value, _Life()), value.owner
            home = owner if isinstance(owner, Block) else owner.block
            user = next((outer for outer in (op, *op.ancestors()) if outer.block is home), None)
            life.uses += 1
            life.repeated |= user is not op or life.uses > 1
            if user is None or (life.uses > 1 and life.last is None):  # used in another block
                life.last, life.crosses = None, set(BOTH)
                continue
            life.last, life.nested = user, user is not op or user is life.last
            own = effects.get(owner, ()) if isinstance(owner, Op) else ()
            life.crosses |= {
                effect
                for effect in BOTH
                if writes_before[user][effect] > writes_before[owner][effect] + (effect in own)
                or (user is not op and effect in effects[user])
            }
    return lives


def _shaped_as(tile: Tile, type_: Type) -> Tile:
    """With the sizes that the type fixes, which the op may have computed."""
    if not isinstance(type_, TensorType) or type_.shape is None:
        return tile
    shape = preferring(type_.shape, tile.shape)
    return tile if shape == tile.shape else replace(tile, shape=shape)


@dataclass(eq=False)
class Unit:
    """What all frames of one lowering share."""

    stage: Stage
    request: RunRequest
    numbers: dict[Op, int]
    """Each op's place in the module, by which a site names it."""
    globals: dict[Op, StridedView] = field(default_factory=dict)
    outlined: dict[Any, Any] = field(default_factory=dict)
    around: Callable[[Frame, Op, Callable[[], list[Any]]], list[Any]] = lambda _, __, lower: lower()
    """Decides where an op is lowered."""
    lives: dict[Op, dict[Value, _Life]] = field(default_factory=dict)


class Frame:
    """One function, inlined at one call."""

    def __init__(self, unit: Unit, function: Op) -> None:
        self.unit = unit
        self.values: dict[Value, Any] = {}
        self.iteration: Sequence[Any] = ()
        """The indices of the linalg op whose body is being lowered."""
        self.mask: Tile | None = None
        """Of the `vector.mask` around the op being lowered."""
        if function not in unit.lives:
            unit.lives[function] = _lives(function)
        self._lives = unit.lives[function]
        self._owners: set[Value] = set()

    def bind(self, values: Sequence[Value], results: Sequence[Any]) -> None:
        for value, result in zip(values, results, strict=True):
            self._owners.discard(value)
            if isinstance(result, Tile):
                result = _shaped_as(result, value.type)
                if not result.fresh and self._must_store(result, self._lives.get(value)):
                    result = stored(result)
                if result.fresh:
                    result.fresh = False
                    self._owners.add(value)
            self.values[value] = result

    @staticmethod
    def _must_store(tile: Tile, life: _Life | None) -> bool:
        if life is None:
            return False
        if tile.cost > (HEAVY - 1 if life.repeated else _DEEPEST_FUSION):
            return True
        return any(
            ("values" if root.holds_value else "memory") in life.crosses for root in tile.reads
        )

    def is_spare(self, value: Value, op: Op) -> bool:
        """Whether `op` may overwrite the value's buffer, since nothing later needs it."""
        return (
            value in self._owners
            and self._lives[value].last is op
            and not self._lives[value].nested
        )

    def writable(self, value: Value, op: Op) -> StridedView:
        """Where `op` writes: a memref itself, or a buffer that starts as that vector or tensor."""
        given = self.values[value]
        if isinstance(given, StridedView):
            return given
        view: StridedView | None = (given if self.is_spare(value, op) else stored(given)).buffer
        assert view
        return view

    def take_mask(self) -> Tile | None:
        mask, self.mask = self.mask, None
        return mask

    def groups(self, op: Op) -> list[list[Any]]:
        return [[self.values[value] for value in group] for group in op.operand_groups()]

    def mixed(self, static: Sequence[int], dynamic: Sequence[Any]) -> list[Any]:
        """An op's static list, with its dynamic operands in the gaps."""
        rest = iter(dynamic)
        return [next(rest) if number == -(2**63) else number for number in static]

    def run(self, block: Block, arguments: Sequence[Any] = ()) -> list[Any]:
        """Lowers all but the terminator, and gives that op's operands."""
        self.bind(block.arguments, arguments)
        for op in block.ops[:-1]:
            self.lower(op)
        return [self.values[operand] for operand in block.ops[-1].operands]

    def lower(self, op: Op) -> None:
        handler, here = _lookup(op.name)[0], machine()
        outer, here.line = here.line, op.line
        refuse_huge_values(op)
        with blaming(op):
            if handler is None:
                raise Unlowerable("the compiled back ends have no lowering for it")
            if any(getattr(value.type, "scalable", False) for value in op.results):
                raise Unlowerable("scalable vectors are not supported")
            self.bind(op.results, self.unit.around(self, op, partial(self._results, op, handler)))
        here.line = outer

    def _results(self, op: Op, handler: Callable[..., Any]) -> list[Any]:
        operands = [self.values[operand] for operand in op.operands]
        is_forwarded = op.regions or op.name.startswith("builtin.")
        if not is_forwarded and any(isinstance(operand, Unconverted) for operand in operands):
            raise Unlowerable("an operand comes from a conversion cast that has no meaning")
        if alignment := op.attributes.get("alignment"):
            operands = [aligned_to(alignment, operand) for operand in operands]
        results = handler(self, op, *operands)
        return [] if not op.results else results if isinstance(results, list) else [results]
