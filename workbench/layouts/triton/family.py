"""Reads Triton's layouts, and finds them in IR, where they are part of a value's type."""

import re
from functools import lru_cache

from workbench.errors import WorkbenchError
from workbench.ir.model import Op, Value
from workbench.layouts.family import LayoutFamily, ShapeGiven, Written
from workbench.layouts.linear import LinearOwnership
from workbench.layouts.ownership import Numbers, read_shape
from workbench.layouts.shared_memory import SharedPlacement
from workbench.layouts.triton.distributed import distribute, natural_shape
from workbench.layouts.triton.encoding import is_power_of_two, read_encoded
from workbench.layouts.triton.shared import SHARED_TILINGS, natural_shared_shape, place
from workbench.wording import shortened, times

_TYPE_SO_FAR = re.compile(r"<((?:\d+x)+(?:!tt\.ptr<[^>]*>|\w+)), $")
_CONVERSIONS = ("ttg.convert_layout", "amdg.in_thread_transpose")


class TritonLayouts(LayoutFamily):
    opening = re.compile(r"#ttg\.\w+\s*<")

    def read(self, text: str, shape: ShapeGiven) -> LinearOwnership | SharedPlacement:
        return read_triton_layout(text, None if shape is None else read_shape(shape))

    def of_value(self, value: Value, module: Op) -> Written | None:
        return self._of_type(value.type.text)

    def on_line(self, attribute: str, before: str, op: Op | None) -> Written:
        start = _TYPE_SO_FAR.search(before)
        typed = start and self._of_type(f"tensor<{start[1]}, {attribute}>")
        return typed or Written(attribute, None)

    def converted_by(self, op: Op) -> tuple[Written, Written] | None:
        if op.name not in _CONVERSIONS:
            return None
        source, target = (self._of_type(value.type.text) for value in op.operands + op.results)
        return (source, target) if source and target else None

    def _of_type(self, text: str) -> Written | None:
        if not self.is_in(text):
            return None
        encoding, shape, element = read_encoded(text)
        if encoding.kind in SHARED_TILINGS and shape:  # its banks depend on the element's size
            shape = shape[-len(natural_shared_shape(encoding)) :]
            return Written(place(encoding, shape, element).text, shape)
        return Written(encoding.text, shape)


FAMILY = TritonLayouts()


@lru_cache(maxsize=64)
def read_triton_layout(
    text: str, shape: Numbers | None = None
) -> LinearOwnership | SharedPlacement:
    """An attribute on a shape; or a tensor or memdesc type, which has its own shape."""
    encoding, own_shape, element = read_encoded(text)
    is_shared = encoding.kind in SHARED_TILINGS
    natural = natural_shared_shape(encoding) if is_shared else natural_shape(encoding)
    if shape is None:
        # The first axis of a buffer may count the stages of a pipeline, which are all alike.
        shape = own_shape[-len(natural) :] if own_shape and is_shared else own_shape or natural
    if len(shape) != len(natural):
        reason = f"the layout has rank {len(natural)} and the shape {len(shape)}"
    elif not all(map(is_power_of_two, shape)):
        reason = "every size must be a power of two"
    else:
        return place(encoding, shape, element) if is_shared else distribute(encoding, shape)
    raise WorkbenchError(f"{shortened(encoding.text)} does not fit {times(shape)}: {reason}.")
