"""The lane layouts that code counts on after it was distributed to lanes.

They matter where a lane holds several columns. Distribution erases those of blocks, so a stage
inherits them, as it does its level. What it leaves to lane 0 still has its own.
"""

from dataclasses import dataclass, replace
from typing import Self

from workbench.ir.model import Op, Value
from workbench.ir.syntax import integers_in
from workbench.ir.types import dtype_of
from workbench.ir.xegpu_types import TensorDescType, tensor_desc_type
from workbench.layouts import Attribute, find_layout
from workbench.lowering.stage import Stage
from workbench.runs.record import RecordPart, recorded

_KEYS = ("lane_layout", "lane_data")


@dataclass(frozen=True)
class LaneLayouts(RecordPart):
    key = "lane_layouts"

    blocks: dict[str, frozenset[tuple[str, str]]]
    """For each op, block shape and element type: the lane layouts and data that it last had."""

    @classmethod
    def derive(cls, before: Self | None, module: Op) -> Self:
        multiplies = any(op.name == "xegpu.dpas" for op in module.walk())
        blocks: dict[str, frozenset[tuple[str, str]]] = {}
        for op in module.walk():
            if op.name in ("xegpu.load_nd", "xegpu.store_nd"):
                kind = tensor_desc_type(op.operands[op.name == "xegpu.store_nd"].type)
                in_pairs = multiplies and dtype_of(kind.element).itemsize == 1  # as `dpas` has them
                if "lane_data" in kind.options and not in_pairs:
                    step = -1 if op.attributes.get("transpose") == (1, 0) else 1  # as in the vector
                    lanes, data = (str(integers_in(kind.options[key])[::step]) for key in _KEYS)
                    key = _key_of(op, kind)
                    blocks[key] = blocks.get(key, frozenset()) | {(lanes, data)}
        return cls(before.blocks | blocks if before else blocks)


def as_distributed(stage: Stage, op: Op, kind: TensorDescType) -> TensorDescType:
    """With the lane layout that all such accesses last had, if they agreed on one."""
    layouts = recorded(stage, LaneLayouts).blocks.get(_key_of(op, kind), frozenset())
    if len(layouts) != 1:
        return kind
    return replace(kind, options=dict(zip(_KEYS, min(layouts), strict=True)) | kind.options)


def _key_of(op: Op, kind: TensorDescType) -> str:
    return f"{op.name} {'x'.join(map(str, (*kind.shape, kind.element)))}"


def layout_on(value: Value) -> Attribute | None:
    """The layout of a vector that enters or leaves `gpu.warp_execute_on_lane_0`."""
    owner = value.owner
    if isinstance(owner, Op):
        named = [owner.attributes.get(key) for key in (f"layout_result_{value.index}", "layout")]
    else:
        named = [
            user.attributes.get(f"layout_operand_{user.operands.index(value)}")
            for user in owner.parent.walk()
            if value in user.operands
        ]
    return next((find_layout(attribute.text) for attribute in named if attribute), None)
