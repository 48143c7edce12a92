"""What the attributes of NVVM's matrix ops say."""

from workbench.ir.model import Op
from workbench.ir.types import Type, element_of, scalar_type

_ELEMENTS = {name: name for name in ("f16", "bf16", "f32", "f64")} | {
    **{"tf32": "f32", "e4m3": "f8E4M3FN", "e5m2": "f8E5M2"},
    **{"s4": "i4", "u4": "ui4", "s8": "i8", "u8": "ui8", "s32": "i32"},
}


def mma_shape(op: Op) -> tuple[int, int, int]:
    """M, N and K."""
    sizes = op.attributes["shape"].keywords if "shape" in op.attributes else op.attributes
    return int(sizes["m"]), int(sizes["n"]), int(sizes["k"])


def mma_element(op: Op, attribute: str) -> Type | None:
    """The element type that a `#nvvm.mma_type` names, or else that of the first operand.

    tf32 is held in an f32. `None` for the types that have no such match.
    """
    if attribute not in op.attributes:
        return element_of(op.operands[0].type)
    text = _ELEMENTS.get(op.attributes[attribute].word)
    return scalar_type(text) if text else None
