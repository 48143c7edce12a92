"""How a file in `dialects/` gives ops their meaning.

    @define("vector.transpose")
    def transpose(op, vector):
        return values.transpose(vector, op.attributes["permutation"])

A meaning returns its op's only result, or a sequence of several. One whose op has regions gets
them as `regions=`, and always returns a sequence.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack

from workbench.ir.model import Op

if TYPE_CHECKING:
    from workbench.interpreter.engine.site import Site

Meaning = Callable[..., Any]
Region = Callable[..., tuple[Any, ...]]
"""Takes the arguments of the region's first block, and returns what its terminator gives."""

_Function = TypeVar("_Function", bound=Meaning)


class Traits(TypedDict, total=False):
    effects: bool
    carries: bool
    variadic: bool
    rounds: bool
    terminator: bool


@dataclass(frozen=True, eq=False)
class Definition:
    """How to prepare an op's meaning, and what the engine must know about the op."""

    prepare: Callable[["Site"], Meaning]
    effects: bool = False
    """It touches memory, prints or depends on other threads. Then it runs exactly once, and an
    undefined operand is a fault. An op with no results always counts as such."""
    carries: bool = False
    """It is handed `Undefined` operands as they are, to pass on or to store."""
    variadic: bool = False
    """It returns a sequence even when the op has one result."""
    rounds: bool = False
    """It is float arithmetic, whose result a correct lowering may round differently."""
    terminator: bool = False
    """What it returns is what its region returns. With successors, it returns the index of the one
    to take (for each thread), and a sequence of arguments for each of them."""
    elementwise: bool = False

    def gives_one(self, op: Op) -> bool:
        """Whether its meaning returns the op's result bare, and not in a sequence."""
        return len(op.results) == 1 and not (op.regions or self.variadic)


DEFINITIONS: dict[str, Definition] = {}
USER_DEFINITIONS: dict[str, Definition] = {}
REFUSED: dict[str, str] = {}
"""For an op that is known and never runs, the feature that it belongs to."""
RUNNER_FUNCTIONS: dict[str, Meaning] = {}


def definition_of(name: str) -> Definition | None:
    return USER_DEFINITIONS.get(name) or DEFINITIONS.get(name)


def prepare(*names: str, **traits: Unpack[Traits]) -> Callable[[_Function], _Function]:
    """Registers `f(op) -> meaning`, called once for each op. The meaning takes only operands."""

    def register(function: _Function) -> _Function:
        DEFINITIONS.update(dict.fromkeys(names, Definition(function, **traits)))
        return function

    return register


def define(*names: str, **traits: Unpack[Traits]) -> Callable[[_Function], _Function]:
    """Registers `f(op, *operands)`, which is called each time the op runs."""

    def register(function: _Function) -> _Function:
        prepare(*names, **traits)(lambda op: partial(function, op))
        return function

    return register


def elementwise(*names: str, exact: bool = False) -> Callable[[_Function], _Function]:
    """Registers, as `prepare` does, an op that works on each element alone.

    Float results count as rounded unless the op is `exact`, as negation is.
    """

    def register(function: _Function) -> _Function:
        definition = Definition(function, rounds=not exact, elementwise=True)
        DEFINITIONS.update(dict.fromkeys(names, definition))
        return function

    return register


def operands_of(*operands: Any) -> tuple[Any, ...]:
    return operands


def define_yields(*names: str) -> None:
    """Registers terminators that hand their operands to the op around them."""
    prepare(*names, terminator=True, carries=True)(lambda op: operands_of)


def refuse(feature: str, *names: str) -> None:
    """Registers the ops of a feature that is not modelled, so that a run can name it."""
    REFUSED.update(dict.fromkeys(names, feature))
    prepare(*names)(lambda op: op.unsupported(f"{feature} is not modelled"))


def runner_function(*names: str) -> Callable[[_Function], _Function]:
    """Registers `f(op, *arguments)` as a function that programs declare and the runtime supplies.

    It gets `Undefined` arguments as they are, and returns as a meaning does.
    """

    def register(function: _Function) -> _Function:
        RUNNER_FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


@cache
def load_dialects() -> None:
    for name in ("workbench.interpreter.dialects", "workbench.interpreter.runtime"):
        for module in pkgutil.walk_packages(import_module(name).__path__, f"{name}."):
            import_module(module.name)
