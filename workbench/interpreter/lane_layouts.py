"""The lane layouts that blocks had before a stage was distributed to lanes.

Distribution erases them, but the code that it leaves still counts on them where a lane holds
several columns of a block. So a stage inherits them, as it does its level.
"""

from dataclasses import replace
from weakref import WeakKeyDictionary

from workbench.interpreter.entry import earlier_modules
from workbench.interpreter.tensor_desc import TensorDescType, tensor_desc_type
from workbench.ir.model import Op
from workbench.ir.syntax import integers_in
from workbench.ir.types import dtype_of
from workbench.lowering.stage import Stage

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
    names = {op.name for op in stage.snapshot.module.walk()}
    if "gpu.warp_execute_on_lane_0" in names:
        return {}  # it gives each lane neighbouring columns, whatever the layout
    for _, module in reversed(list(earlier_modules(stage))):
        if layouts := _layouts_in(module, multiplies="xegpu.dpas" in names):
            return layouts
    return {}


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
