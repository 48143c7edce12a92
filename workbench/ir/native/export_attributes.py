"""Turns MLIR's types and attributes into plain data. Runs in the worker."""

import math
import re
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.errors import WorkbenchError
from workbench.ir import types
from workbench.ir.affine import AffineExpr, AffineMap, IntegerSet
from workbench.ir.attributes import DialectAttribute, Elements, SymbolRef
from workbench.ir.bindings import ir
from workbench.ir.generic_form import PREFIX, PROPERTIES, SPACE, revealed
from workbench.ir.syntax import body_of

_LITERAL = re.compile(r"0x[0-9A-F]+|true|false|-?\d[\d.]*(?:[eE][-+]?\d+)?")
_RESOURCE = re.compile(r'^\s+"?([^\s"]+)"?: "0x[0-9A-F]{8}([0-9A-F]*)",?$', re.MULTILINE)
_COMPLEX_ENTRY = re.compile(r"[^=]*=(dense(?:_resource)?<.*> : (\w+<[\dx]*complex<\w+>>))\)")
_BINARY_KINDS = {
    "AffineAddExpr": "add",
    "AffineMulExpr": "mul",
    "AffineModExpr": "mod",
    "AffineFloorDivExpr": "floordiv",
    "AffineCeilDivExpr": "ceildiv",
}


class AttributeExporter:
    """Converts each distinct type and attribute once. `text` supplies `dense_resource` data."""

    def __init__(self, text: str = "") -> None:
        self._types: dict[Any, types.Type] = {}
        self._attributes: dict[Any, Any] = {}
        self._resources = dict(_RESOURCE.findall(text.partition("\n{-#")[2]))
        self._may_be_complex = "complex<" in text or not text

    def type(self, native: Any) -> types.Type:
        if (plain := self._types.get(native)) is None:
            plain = self._types[native] = self._convert_type(native.maybe_downcast())
        return plain

    def attribute(self, native: Any) -> Any:
        if (plain := self._attributes.get(native)) is None:
            plain = self._attributes[native] = self._convert_attribute(native.maybe_downcast())
        return plain

    def attributes_of(self, op: Any) -> dict[str, Any]:
        given = op.attributes
        entries = [given[index] for index in range(len(given))]
        attributes = {revealed(entry.name): self._value_of(entry) for entry in entries}
        if op.name.startswith(PREFIX) and PROPERTIES in given:
            attributes |= self.attribute(given[PROPERTIES])
        return attributes

    def _value_of(self, entry: Any) -> Any:
        # The bindings abort on touching a dense complex attribute, but can print its entry.
        if self._may_be_complex and (found := _COMPLEX_ENTRY.fullmatch(repr(entry))):
            return self._elements(found[1], self.type(ir.Type.parse(found[2])))
        return self.attribute(entry.attr)

    def _convert_type(self, native: Any) -> types.Type:
        text = revealed(str(native))
        match native:
            case ir.IndexType():
                return types.IndexType(text, 64)
            case ir.IntegerType():
                return types.IntegerType(text, native.width, native.is_unsigned)
            case ir.FloatType():
                return types.FloatType(text, native.width)
            case ir.ComplexType():
                return types.ComplexType(text, self.type(native.element_type))
            case ir.VectorType():
                element = self.type(native.element_type)
                return types.VectorType(text, tuple(native.shape), element, native.scalable)
            case ir.RankedTensorType() | ir.UnrankedTensorType():
                return types.TensorType(text, _shape(native), self.type(native.element_type))
            case ir.MemRefType() | ir.UnrankedMemRefType():
                return self._memref(native, text)
            case ir.FunctionType():
                inputs, results = map(self.type, native.inputs), map(self.type, native.results)
                return types.FunctionType(text, tuple(inputs), tuple(results))
        return _dialect_type(text)

    def _memref(self, native: Any, text: str) -> types.MemRefType:
        space = None if native.memory_space is None else self.attribute(native.memory_space)
        if isinstance(space, dict) and SPACE in str(native.memory_space):
            space = space[revealed(SPACE)]
        element, shape = self.type(native.element_type), _shape(native)
        if shape is None:
            return types.MemRefType(text, None, element, None, None, space)
        try:
            strides, offset = native.get_strides_and_offset()
        except RuntimeError:
            return types.MemRefType(
                text, shape, element, None, None, space, _map(native.affine_map)
            )
        return types.MemRefType(text, shape, element, _static(strides), _static([offset])[0], space)

    def _convert_attribute(self, native: Any) -> Any:
        match native:
            case ir.BoolAttr() | ir.FloatAttr():
                return native.value
            case ir.IntegerAttr():
                return native.value if _width(native.type) <= 64 else int(str(native).split()[0])
            case ir.StringAttr():
                return native.value_bytes.decode(errors="surrogateescape")
            case ir.UnitAttr():
                return True
            case ir.TypeAttr():
                return self.type(native.value)
            case ir.ArrayAttr():
                return tuple(map(self.attribute, native))
            case ir.DictAttr():
                entries = (native[index] for index in range(len(native)))
                return {revealed(entry.name): self.attribute(entry.attr) for entry in entries}
            case ir.FlatSymbolRefAttr():
                return SymbolRef((native.value,))
            case ir.SymbolRefAttr():
                return SymbolRef(tuple(native.value))
            case ir.AffineMapAttr():
                return _map(native.value)
            case ir.IntegerSetAttr():
                return _integer_set(str(native))
        if re.fullmatch(r"Dense\w+ArrayAttr", type(native).__name__):
            return tuple(native)
        text = revealed(str(native))
        if text.startswith(("dense<", "dense_resource<")):
            return self._elements(text, self.type(native.type))
        return DialectAttribute(text)

    def _elements(self, text: str, shaped: types.Type) -> Elements | DialectAttribute:
        """The buffer protocol lacks bf16, 8-bit floats and odd widths; the text has them."""
        if not isinstance(shaped, types.VectorType | types.TensorType):
            return DialectAttribute(text)
        try:
            dtype = types.dtype_of(shaped)
        except WorkbenchError:
            return DialectAttribute(text)
        shape = [size or 0 for size in shaped.shape or ()]
        literal = body_of(text.removesuffix(shaped.text))
        if text.startswith("dense<"):
            values = _dense_values(literal, shaped, math.prod(shape))
        elif (digits := self._resources.get(literal.strip('"'))) is not None:
            held, needed = len(digits) // 2, math.prod(shape) * dtype.itemsize
            if held != needed:
                raise WorkbenchError(
                    f"The resource {literal} holds {held} bytes, but a {shaped} takes {needed}."
                )
            values = np.frombuffer(bytes.fromhex(digits), dtype)
        else:
            return Elements(shaped, None)
        if isinstance(element := shaped.element, types.IntegerType) and dtype.kind == "i":
            unused_bits = 8 * dtype.itemsize - element.width
            values = (values << unused_bits) >> unused_bits
        return Elements(shaped, values.reshape(() if values.size == 1 else shape))


def _dialect_type(text: str) -> types.Type:
    """Torch's value tensor is a tensor under another name, so it takes and gives arrays."""
    if found := re.fullmatch(r"!torch\.vtensor<\[([\d?,]*)\],(\w+)>", text):
        shape = tuple(None if size == "?" else int(size) for size in found[1].split(",") if size)
        with suppress(WorkbenchError):
            return types.TensorType(text, shape, types.scalar_type(found[2]))
    return types.DialectType(text, text.lstrip("!").partition("<")[0])


def _dense_values(literal: str, shaped: types.Type, count: int) -> NDArray[Any]:
    dtype, element = types.dtype_of(shaped), types.element_of(shaped)
    if literal.startswith('"0x'):
        data = np.frombuffer(bytes.fromhex(literal[3:-1]), np.uint8)
        if dtype.kind == "b" and data.size != count:
            data = np.unpackbits(data, count=count, bitorder="little")
        elif isinstance(element, types.IntegerType) and element.width > 16:
            stored = data.reshape(-1, -(-element.width // 8))  # i24 takes three bytes
            data = np.pad(stored, ((0, 0), (0, dtype.itemsize - stored.shape[1]))).ravel()
        return data.view(dtype)
    part = np.zeros((), dtype).real.dtype if dtype.kind == "c" else dtype
    return np.array([_scalar(word, part) for word in _LITERAL.findall(literal)], part).view(dtype)


def _scalar(word: str, dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "b":
        return word == "true"
    if dtype.kind in "iu":
        return int(word)
    if word.startswith("0x"):
        return np.array(int(word, 16), f"u{dtype.itemsize}").view(dtype)[()]
    return float(word)


def _width(native: Any) -> int:
    return int(native.width) if isinstance(native, ir.IntegerType) else 64


def _static(sizes: list[int]) -> types.Shape:
    dynamic = ir.ShapedType.get_dynamic_size()
    return tuple(None if size == dynamic else size for size in sizes)


def _shape(native: Any) -> types.Shape | None:
    return _static(native.shape) if native.has_rank else None


def _expression(native: Any) -> AffineExpr:
    native = native.maybe_downcast() if hasattr(native, "maybe_downcast") else native
    match native:
        case ir.AffineDimExpr():
            return AffineExpr("dim", native.position)
        case ir.AffineSymbolExpr():
            return AffineExpr("symbol", native.position)
        case ir.AffineConstantExpr():
            return AffineExpr("constant", native.value)
    sides = (_expression(native.lhs), _expression(native.rhs))
    return AffineExpr(_BINARY_KINDS[type(native).__name__], operands=sides)


def _map(native: Any) -> AffineMap:
    results = tuple(map(_expression, native.results))
    return AffineMap(str(native), native.n_dims, native.n_symbols, results)


def _integer_set(text: str) -> IntegerSet:
    """The bindings give no way into the attribute, so its constraints are read as a map."""
    inputs, _, constraints = text.removeprefix("affine_set<").removesuffix(">").partition(" : ")
    results = re.sub(r" [>=]= 0", "", constraints)
    as_map = ir.AffineMapAttr(ir.Attribute.parse(f"affine_map<{inputs} -> {results}>")).value
    return IntegerSet(_map(as_map), tuple(s == "=" for s in re.findall(r"([>=])= 0", constraints)))
