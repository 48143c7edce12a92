"""The lane layouts that code counts on after it was distributed to lanes.

They matter where a lane holds several columns. Distribution erases those of blocks, so a stage
inherits them, as it does its level. What it leaves to lane 0 still has its own.
"""

from dataclasses import replace
from weakref import WeakKeyDictionary

from workbench.ir.model import Op, Value
from workbench.ir.syntax import integers_in
from workbench.ir.types import dtype_of
from workbench.ir.xegpu_types import TensorDescType, tensor_desc_type
from workbench.layouts import Attribute, find_layout
from workbench.lowering.stage import Stage
from workbench.runs.entry import earlier_modules

_Block = tuple[str, tuple[int, ...], str]
"""The name of the op, and the shape and element type of its block."""
_Layouts = dict[_Block, set[tuple[str, str]]]

_KEYS = ("lane_layout", "lane_data")
_inherited: WeakKeyDictionary[Stage, _Layouts] = WeakKeyDictionary()


def as_distributed(stage: Stage, op: Op, kind: TensorDescType) -> TensorDescType:
    """With the lane layout that all such accesses last had, if they agreed on one."""
    if stage not in _inherited:
        _inherited[stage] = _still_in_force(stage)
    layouts = _inherited[stage].get((op.name, kind.shape, kind.element.text), set())
    if len(layouts) != 1:
        return kind
    return replace(kind, options=dict(zip(_KEYS, min(layouts), strict=True)) | kind.options)


def _still_in_force(stage: Stage) -> _Layouts:
    multiplies = any(op.name == "xegpu.dpas" for op in stage.snapshot.module.walk())
    layouts: _Layouts = {}
    for _, module in earlier_modules(stage):
        layouts |= _layouts_in(module, multiplies)
    return layouts


def _layouts_in(module: Op, multiplies: bool) -> _Layouts:
    layouts: _Layouts = {}
    for op in module.walk():
        if op.name in ("xegpu.load_nd", "xegpu.store_nd"):
            kind = tensor_desc_type(op.operands[op.name == "xegpu.store_nd"].type)
            in_pairs = multiplies and dtype_of(kind.element).itemsize == 1  # as `dpas` takes them
            if "lane_data" in kind.options and not in_pairs:
                step = -1 if op.attributes.get("transpose") == (1, 0) else 1  # as the vector has it
                lanes, data = (str(integers_in(kind.options[key])[::step]) for key in _KEYS)
                block = op.name, kind.shape, kind.element.text
                layouts.setdefault(block, set()).add((lanes, data))
    return layouts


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
