"""Affine maps and integer sets as plain data, evaluated on integers or NumPy arrays alike."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "mul": operator.mul,
    "mod": operator.mod,
    "floordiv": operator.floordiv,
    "ceildiv": lambda a, b: -(-a // b),
}


@dataclass(frozen=True)
class AffineExpr:
    kind: str
    """`dim`, `symbol`, `constant`, `add`, `mul`, `mod`, `floordiv` or `ceildiv`."""
    value: int = 0
    """The position of a dim or symbol, or the constant."""
    operands: tuple["AffineExpr", ...] = ()

    def evaluate(self, dims: Sequence[Any], symbols: Sequence[Any] = ()) -> Any:
        if self.kind == "dim":
            return dims[self.value]
        if self.kind == "symbol":
            return symbols[self.value]
        if self.kind == "constant":
            return self.value
        return OPERATORS[self.kind](*(side.evaluate(dims, symbols) for side in self.operands))


@dataclass(frozen=True, repr=False)
class AffineMap:
    text: str
    dims: int
    symbols: int
    results: tuple[AffineExpr, ...]

    def evaluate(self, operands: Sequence[Any]) -> list[Any]:
        """Its results, given the dims followed by the symbols."""
        return [
            result.evaluate(operands[: self.dims], operands[self.dims :]) for result in self.results
        ]

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True)
class IntegerSet:
    constraints: AffineMap
    is_equality: tuple[bool, ...]
    """For each constraint, whether it must be `== 0` and not merely `>= 0`."""
