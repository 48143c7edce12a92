"""Readies a function for new layouts."""

from typing import Any

from workbench.ir.bindings import ir, rewrite
from workbench.ir.model import values_in
from workbench.layouts import find_layout
from workbench.passes import building as build
from workbench.passes.xegpu.distribution.rules import is_descriptor

_REARRANGING = ("vector.shape_cast", "vector.transpose")


def remove_layouts(kernel: Any) -> None:
    """Old ones would contradict the new, on whatever the new ones do not reach."""
    for op in build.nested_ops(kernel):
        if op.name == "xegpu.convert_layout":
            build.replace(op, list(op.operands))
            continue
        for name in [name for name in op.attributes if name.startswith("layout")]:
            del op.attributes[name]
        for value in filter(is_descriptor, values_in(op)):
            if old := find_layout(text := str(value.type)):
                value.set_type(ir.Type.parse(text.replace(f", {old}", "")))


def fold_ahead(function: Any) -> None:
    """Folds it if that would matter: wg-to-sg folds too, into constants that have no layout."""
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
