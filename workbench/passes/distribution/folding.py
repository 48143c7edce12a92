"""wg-to-sg folds every op first, and a constant that comes of it has no layout."""

from typing import Any

from workbench.ir.bindings import rewrite
from workbench.passes import building as build

_REARRANGING = ("vector.shape_cast", "vector.transpose")


def fold_ahead(function: Any) -> None:
    """Folds the function if that would matter; otherwise it stays as it was written."""
    ops = build.nested_ops(function)
    stacked = any(
        op.name in _REARRANGING and build.producer_name(op.operands[0]) in _REARRANGING
        for op in ops
    )
    trial = function.clone(ip=False)
    computed = [op for op in build.nested_ops(trial) if op.name != "arith.constant"]
    if _folds_to_constant(trial, computed) or stacked:
        _folds_to_constant(function, [op for op in ops if not build.is_used(op)])


def _folds_to_constant(function: Any, kept: list[Any]) -> bool:
    """Folds it, but erases no vector of `kept` as unused. Gives whether one became a constant."""
    for op in kept:
        vectors = list(filter(build.is_vector, op.results))
        if vectors and op.parent.name != "vector.mask":
            with build.after(op):
                build.emit("workbench.keep", vectors)
    rewrite.apply_patterns_and_fold_greedily(function, rewrite.RewritePatternSet().freeze())
    keepers = [op for op in build.nested_ops(function) if op.name == "workbench.keep"]
    producers = {build.producer_name(vector) for op in keepers for vector in op.operands}
    for op in keepers:
        op.erase()
    return "arith.constant" in producers
