"""Holds compiled code to the limit on one buffer, tensor or vector."""

from math import prod

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.model import Op
from workbench.ir.types import TensorType, VectorType, dtype_of


def refuse_huge_values(op: Op) -> None:
    """Even one that is fused away, and so never stored, takes too long to compute."""
    for type_ in (result.type for result in op.results):
        if not isinstance(type_, VectorType | TensorType):
            continue
        count = prod(1 if size is None else size for size in type_.shape or ())
        is_near = 16 * count > limits.ALLOCATION_BYTES  # no element is wider
        if is_near and count * dtype_of(type_).itemsize > limits.ALLOCATION_BYTES:
            message = (
                f"line {op.line}: {op.name} makes a {type_}, over {limits.allocation_limit()}."
            )
            raise WorkbenchError(message, op.line)
