"""Settles the differences between releases of MLIR: newer ops become what MLIR 22 would hold."""

import re
from collections.abc import Callable

from workbench.ir.model import Op, Value

NEWER_PASSES = frozenset(
    {
        "affine-simplify-with-bounds",
        "linalg-categorize-ops",
        "memref-elide-reinterpret-cast",
        "static-memory-planner-analysis",
        "xegpu-optimize-peephole",
        "xegpu-sg-to-lane-distribute",
        "xegpu-sg-to-wi-distribute-experimental",
    }
)


def settle_differences(module: Op) -> Op:
    """Rewrites, in place, each op whose operands or attributes a later release has rearranged."""
    for op in module.walk():
        if settle := _SETTLERS.get(op.name):
            settle(op)
    return module


def _settle_kernel(op: Op) -> None:
    op.attributes.setdefault("workgroup_attributions", 0)
    if op.attributes.pop("kernel", False):
        op.attributes["gpu.kernel"] = True


def _settle_descriptor(op: Op) -> None:
    """The offsets have moved from `create_nd_tdesc` to the loads and stores."""
    source, *lists = op.attributes.get("operandSegmentSizes", (1, 0, 0))
    if len(lists) == 2:
        op.attributes["operandSegmentSizes"] = (source, 0, *lists)


def _settle_host_descriptors(op: Op) -> None:
    """A kernel takes a tensor descriptor in parts, as it does once Triton has rewritten it."""
    from workbench.ir.types import DialectType, FunctionType, scalar_type  # lowering needs no NumPy

    if op.attributes.get("sym_visibility", "public") != "public" or not op.regions[0]:
        return
    entry, signature = op.regions[0][0], op.attributes["function_type"]
    promises = list(op.attributes.get("arg_attrs") or [{}] * len(entry.arguments))
    for value in entry.arguments[::-1]:
        if found := re.match(r"!tt\.tensordesc<((?:\d+x)+)[su]?(\w+)", value.type.text):
            pointer = DialectType(f"!tt.ptr<{found[2]}>", "tt.ptr")
            extent = ["i64"] * 2 * found[1].count("x")
            kinds = [pointer, *map(scalar_type, [*extent, "i1", "i1"])]
            parts = [
                Value(f"{value.name}{f'.{n}' * bool(n)}", t, entry, 0) for n, t in enumerate(kinds)
            ]
            entry.arguments[value.index : value.index + 1] = parts
            promises[value.index : value.index + 1] = [{}] * len(parts)
            entry.ops.insert(0, Op("tt.make_tensor_descriptor", {}, op.line, entry, parts, [value]))
            value.owner, value.index = entry.ops[0], 0
    for index, value in enumerate(entry.arguments):
        value.index = index
    inputs = tuple(value.type for value in entry.arguments)
    if inputs != signature.inputs:
        text = f"({', '.join(map(str, inputs))}) -> ()"
        op.attributes |= {
            "function_type": FunctionType(text, inputs, ()),
            "arg_attrs": tuple(promises),
        }


_SETTLERS: dict[str, Callable[[Op], None]] = {
    "gpu.func": _settle_kernel,
    "gpu.launch": _settle_kernel,
    "tt.func": _settle_host_descriptors,
    "xegpu.create_nd_tdesc": _settle_descriptor,
}
