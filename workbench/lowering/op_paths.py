"""Names an op by its place in the tree, which the worker and the caller can both follow."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from workbench.ir.model import Op

Path = tuple[int, ...]
"""At each level, the op's index among all that its parent's regions hold."""


def native_children(op: Any) -> list[Any]:
    return [child.operation for region in op.regions for block in region for child in block]


def native_ops(module: Any) -> Iterator[tuple[Path, Any]]:
    """In the worker: every op, in the order of the text."""
    return _walk(module, native_children)


def all_ops(module: Op) -> Iterator[tuple[Path, Op]]:
    """Every op, in the order of the text."""
    return _walk(module, Op.children)


def printed_ops(module: Op) -> dict[Path, Op]:
    """The ops that the text shows, so not hidden bodies or implicit terminators."""
    return {path: op for path, op in all_ops(module) if is_printed(op)}


def is_printed(op: Op) -> bool:
    if op.parent is None or op.line != op.parent.line:
        return True
    return op.parent.name == "vector.mask" and op.name != "vector.yield"  # printed on one line


def _walk(root: Any, children: Callable[[Any], Iterable[Any]]) -> Iterator[tuple[Path, Any]]:
    pending: list[tuple[Path, Any]] = [((), root)]
    while pending:
        path, op = pending.pop()
        yield path, op
        pending += reversed([((*path, i), child) for i, child in enumerate(children(op))])
