"""Settles the differences between releases of MLIR: newer ops become what MLIR 22 would hold."""

from collections.abc import Callable

from workbench.ir.model import Op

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


_SETTLERS: dict[str, Callable[[Op], None]] = {
    "gpu.func": _settle_kernel,
    "gpu.launch": _settle_kernel,
    "xegpu.create_nd_tdesc": _settle_descriptor,
}
