"""The pass `transfer-to-scatter`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from workbench.ir.bindings import ir
from workbench.ir.diagnostics import Diagnostic
from workbench.passes import building as build
from workbench.passes.base import Pass
from workbench.passes.building import Index, LeftAlone
from workbench.passes.xegpu import kernels, scattering
from workbench.passes.xegpu.buffers import (
    FlatView,
    is_dense,
    is_shared,
    is_whole_bytes,
    require_addressable,
)


@dataclass(frozen=True)
class TransferToScatter(Pass):
    """Lowers vector transfers to offset arithmetic and a scattered XeGPU load or store."""

    descriptors: bool = field(
        default=False,
        metadata={"help": "Go through xegpu.create_tdesc, which wg-to-sg cannot distribute"},
    )

    def run(self, module: Any) -> Iterator[Diagnostic]:
        names = ("vector.transfer_read", "vector.transfer_write")
        transfers = [op for op in build.nested_ops(module) if op.name in names]
        return kernels.lower_each(module, transfers, self._lower)

    def _lower(self, op: Any) -> None:
        transfer = _Transfer(op)
        with build.before(transfer.outermost):
            view = FlatView.of(transfer.memref)
            offsets = transfer.offsets(view)
            mask = transfer.live_elements(view)
            lanes = build.all_true(transfer.shape) if mask is None else mask
            by_address = not self.descriptors and _needs_address(op, transfer.memref)
            address = [view.address() if by_address else view.flat(), offsets]
            element = transfer.vector.type.element_type
            if self.descriptors:
                address = [scattering.descriptor(address[0], offsets, element)]
            results = []
            if transfer.padding is None:
                scattering.store(build.reshape(transfer.vector, transfer.shape), address, lanes)
            else:
                value = scattering.load(address, lanes, transfer.shape, element)
                if mask is not None and build.producer_name(transfer.padding) != "ub.poison":
                    padding = build.broadcast(transfer.padding, transfer.shape)
                    value = build.emit("arith.select", [mask, value, padding], value.type)
                results = [build.reshape(value, build.shape_of(transfer.vector))]
        build.replace(transfer.outermost, results)


def _needs_address(op: Any, memref: Any) -> bool:
    """A `gpu.func` may go on to lanes, and upstream takes no `reinterpret_cast` there."""
    in_gpu_func = any(parent.name == "gpu.func" for parent in build.ancestors(op))
    is_flat = memref.type.rank == 1 and is_dense(memref.type)
    can_be = not is_shared(memref) and is_whole_bytes(memref.type.element_type)
    return in_gpu_func and can_be and not is_flat


class _Transfer:
    """A `transfer_read` or `transfer_write`, with the `vector.mask` around it if there is one."""

    def __init__(self, op: Any) -> None:
        if op.name == "vector.transfer_read":
            (self.memref,), self.indices, (self.padding,), masks = build.operand_groups(op)
            self.vector = op.result
        else:
            (self.vector,), (self.memref,), self.indices, masks = build.operand_groups(op)
            self.padding = None
        require_addressable(self.memref)
        if self.vector.type.scalable:
            raise LeftAlone("XeGPU has no scalable vectors")
        self.outermost = op
        if op.parent.name == "vector.mask":
            self.outermost, masks = op.parent, [op.parent.operands[0]]
        self.mask = masks[0] if masks else None
        self.shape = build.shape_of(self.vector) or (1,)  # XeGPU has no 0-d vectors
        self.in_bounds = [flag.value for flag in op.attributes["in_bounds"]]
        self.dims: dict[int, int] = {
            axis: result.position
            for axis, result in enumerate(op.attributes["permutation_map"].value.results)
            if isinstance(result, ir.AffineDimExpr)
        }
        """The memref dimension that each axis of the vector walks along. A broadcast has none."""

    def offsets(self, view: FlatView) -> Any:
        strides = {axis: view.strides[dim] for axis, dim in self.dims.items()}
        return scattering.offset_vector(self.shape, strides, view.position(self.indices))

    def live_elements(self, view: FlatView) -> Any:
        """Which elements are in bounds and not masked off; None if all are."""
        conditions = []
        for axis, dim in self.dims.items():
            start, size = build.folded(self.indices[dim]), view.sizes[dim]
            known = isinstance(start, int) and isinstance(size, int)
            if not self.in_bounds[axis] and not (known and 0 <= start <= size - self.shape[axis]):
                conditions.append(self._below(axis, start, "ult", size))
        if self.mask is not None:
            conditions += self._mask_conditions()
        return build.combined("arith.andi", conditions) if conditions else None

    def _mask_conditions(self) -> list[Any]:
        # A mask's axes are in the memref's order, and leave out the broadcast ones.
        axes = sorted(self.dims, key=self.dims.__getitem__)
        if not axes:
            first = [0] * len(build.shape_of(self.mask))
            return [build.broadcast(build.extract(self.mask, first), self.shape)]
        limits = build.mask_limits(self.mask)
        if limits is None or axes == list(range(len(self.shape))):
            return [build.spread(self.mask, axes, self.shape)]
        return [self._below(axis, 0, "slt", n) for axis, n in zip(axes, limits, strict=True)]

    def _below(self, axis: int, start: Index, predicate: str, limit: Index) -> Any:
        positions = scattering.shifted(build.step(self.shape[axis]), start)
        below = build.compare(predicate, positions, build.broadcast(limit, [self.shape[axis]]))
        return build.spread(below, [axis], self.shape)
