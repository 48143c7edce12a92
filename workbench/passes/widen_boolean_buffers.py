"""This build's `finalize-memref-to-llvm` aborts on a load or store of `i1`. Run this before it."""

import re
from dataclasses import dataclass
from typing import Any

from workbench.errors import WorkbenchError
from workbench.ir.bindings import ir
from workbench.ir.diagnostics import position_of
from workbench.ir.model import values_in
from workbench.ir.native.export_attributes import AttributeExporter
from workbench.passes.base import Pass
from workbench.passes.building import after, before, emit, nested_ops

_BOOLEAN_BUFFER = re.compile(r"(memref<(?:[\d?*]+x)*)i1\b")
_ELEMENT_ACCESSES = ("linalg.", "vector.", "affine.", "bufferization.")


@dataclass(frozen=True)
class WidenBooleanBuffers(Pass):
    """Stores each `i1` of a memref as an `i8`, once all accesses are memref.load and store."""

    def run(self, module: Any) -> None:
        ops = [module, *nested_ops(module)]
        for op in ops:
            if any(_BOOLEAN_BUFFER.match(str(value.type)) for value in op.operands):
                _widen_access(op)
        for op in ops:
            for value in values_in(op):
                if _BOOLEAN_BUFFER.match(str(value.type)):
                    value.set_type(_widened(value.type))
            if op.name in ("func.func", "gpu.func"):
                signature = op.attributes["function_type"].value
                op.attributes["function_type"] = ir.TypeAttr.get(_widened(signature))
            elif op.name == "memref.global" and _BOOLEAN_BUFFER.match(str(op.attributes["type"])):
                _widen_global(op)


def _widened(type_: Any) -> Any:
    return ir.Type.parse(_BOOLEAN_BUFFER.sub(r"\1i8", str(type_)))


def _widen_access(op: Any) -> None:
    byte = ir.IntegerType.get_signless(8)
    if op.name == "memref.store":
        with before(op):
            op.operands[0] = emit("arith.extui", [op.operands[0]], byte)
    elif op.name == "memref.load":
        with after(op):
            bit = emit("arith.trunci", [op.result], op.result.type)
        op.result.replace_all_uses_except(bit, bit.owner.operation)
        op.result.set_type(byte)
    elif op.name.startswith(_ELEMENT_ACCESSES) or "atomic" in op.name:
        message = f"{op.name} uses a buffer of i1. Lower it to memref.load and store first."
        raise WorkbenchError(message, position_of(op.location)[0])


def _widen_global(op: Any) -> None:
    op.attributes["type"] = ir.TypeAttr.get(_widened(op.attributes["type"].value))
    initial: Any = AttributeExporter().attributes_of(op).get("initial_value")
    if hasattr(initial, "array"):
        type_ = ir.RankedTensorType.get(list(initial.type.shape), ir.IntegerType.get_signless(8))
        bytes_ = initial.array().astype("i1").tobytes().hex()
        op.attributes["initial_value"] = ir.Attribute.parse(f'dense<"0x{bytes_}"> : {type_}')
