"""Adds a `@main` to a case that calls its entry on the witness, and prints the wrong element."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.ir.arrays import row_major
from workbench.ir.model import Op
from workbench.ir.types import (
    ComplexType,
    FloatType,
    MemRefType,
    TensorType,
    Type,
    VectorType,
    dtype_of,
    element_of,
)
from workbench.runs.entry import find_entry, functions_in, own_signature
from workbench.triage.case import Case, Sighting, observe
from workbench.triage.held_values import distinct_numbers
from workbench.triage.literals import constant_op, dense

_WRITTEN_BY_CALLEE = 9
_MAIN = re.compile(r'(?<=@)main(?![\w$.])|(?<=sym_name = ")main(?=")')
_PRINTED = "{:g}".format


def with_harness(sighting: Sighting) -> Sighting | None:
    """The same bug in a program that takes no arguments and prints. `None` if there is none."""
    if sighting.symptom.detail == "back end":
        return None
    with suppress(WorkbenchError):
        found = observe(_with_main(with_callees_defined(sighting)))
        if found and found.reference and not found.reference.faults and found.reference.output:
            return found
    return None


def with_callees_defined(sighting: Sighting) -> Sighting:
    """Gives a body that fills its buffers to each function that had a stand-in, if that will do."""
    case = sighting.case
    with suppress(WorkbenchError):
        supplied = case.witness.request(case.stage).externals if case.witness else {}
        functions = functions_in(case.stage.snapshot.module, declared_too=True)
        if declared := [op for op in functions if op.symbol in supplied and not op.regions[0]]:
            lines = case.stage.snapshot.text.split("\n")
            for function in declared:
                lines[function.line - 1] = _definition_of(function)
            found = observe(case.with_text("\n".join(lines)))
            return found if found and found.symptom == sighting.symptom else sighting
    return sighting


def _definition_of(function: Op) -> str:
    signature, body = own_signature(function), _Body()
    for index, type_ in enumerate(signature.inputs):
        if isinstance(type_, MemRefType):
            number = np.asarray(_WRITTEN_BY_CALLEE).astype(dtype_of(type_))
            filler = body.add(constant_op(number, type_.element))
            body.lines.append(
                f"linalg.fill ins({filler} : {type_.element}) outs(%arg{index} : {type_})"
            )
    results = [body.add(constant_op(distinct_numbers(each), each)) for each in signature.results]
    types = _joined(signature.results)
    body.lines.append(f"return {_joined(results)} : {types}" if results else "return")
    parameters = _joined(f"%arg{at}: {each}" for at, each in enumerate(signature.inputs))
    return body.function(f"private {_symbol(function.symbol)}({parameters}) -> ({types})")


def _with_main(sighting: Sighting) -> Case:
    case, witness = sighting.case, sighting.case.witness
    assert witness
    module = case.stage.snapshot.module
    entry = find_entry(module, witness.entry)
    signature, difference = own_signature(entry), next(iter(sighting.differences), None)
    kind, index = difference.key if difference else ("fault", 0)
    if kind == "output" and not signature.inputs and not signature.results:
        return case
    taken = {op.symbol for op in module.children()}
    if "main" in taken:  # whoever runs the file will start at that name
        return _with_main(replace(sighting, case=_with_main_renamed(case, taken)))
    body = _Body(taken)
    made: dict[object, str] = {}
    for position, (given, type_) in enumerate(zip(witness.args, signature.inputs, strict=True)):
        key = (id(given), type_) if np.ndim(given) else position  # one array twice is one buffer
        made[position] = made[key] = made.get(key) or body.argument(given, type_)
    operands = [made[position] for position in range(len(signature.inputs))]
    results = [f"%result{at}" for at in range(len(signature.results))]
    call = f"{entry.name.partition('.')[0]}.call {_symbol(entry.symbol)}({_joined(operands)})"
    call += f" : ({_joined(signature.inputs)}) -> ({_joined(signature.results)})"
    body.lines.append(f"{_joined(results)} = {call}" if results else call)
    if not difference:  # all that a test of a fault needs to see is that the call returns
        body.lines.append('vector.print str "returned\\n"')
    elif kind in ("result", "arg"):
        if difference.wrong is None or difference.expected is None or difference.actual is None:
            raise WorkbenchError("There is no one wrong element to print.")
        at = tuple(np.argwhere(difference.wrong)[0])
        names, types = (
            (results, signature.results) if kind == "result" else (operands, signature.inputs)
        )
        element = body.element(names[index], types[index], at)
        body.print(
            element, element_of(types[index]), difference.expected[at], difference.actual[at]
        )
    body.lines.append("return")
    lines = case.stage.snapshot.text.split("\n")
    if "}" not in lines:
        raise WorkbenchError("The program has no module to add to.")
    lines.insert(lines.index("}"), "\n".join([*body.globals, body.function("@main()")]))
    started = replace(witness, entry="main", args=(), grid=None, block=None)
    return replace(case.with_text("\n".join(lines)), witness=started)


def _with_main_renamed(case: Case, taken: set[str | None]) -> Case:
    assert case.witness
    name, entry = _unused_name("original_main", taken), case.witness.entry
    renamed = case.with_text(_MAIN.sub(name, case.stage.snapshot.text))
    return replace(renamed, witness=replace(case.witness, entry=name if entry == "main" else entry))


class _Body:
    """The lines of a function, as it is being written."""

    def __init__(self, taken: set[str | None] | None = None) -> None:
        self.lines: list[str] = []
        self.globals: list[str] = []
        self._taken = taken or set()

    def function(self, head: str) -> str:
        return "\n".join([f"func.func {head} {{", *self.lines, "}"])

    def add(self, op: str) -> str:
        self.lines.append(f"%{len(self.lines)} = {op}")
        return f"%{len(self.lines) - 1}"

    def argument(self, given: Any, type_: Type) -> str:
        array = np.asarray(given).astype(dtype_of(type_))
        if isinstance(type_, MemRefType):
            return self._buffer(array, type_, getattr(given, "layout", None))
        if not isinstance(type_, TensorType):
            return self.add(constant_op(array, type_))
        static = TensorType(f"tensor<{_shaped(array.shape, type_)}>", array.shape, type_.element)
        return self._cast("tensor", self.add(constant_op(array, static)), static.text, type_)

    def _buffer(self, array: Any, type_: MemRefType, layout: Any) -> str:
        plain = tuple(row_major(array.shape))
        offset, strides = layout or (type_.offset or 0, type_.strides or plain)
        strides = tuple(p if s is None else s for s, p in zip(strides, plain, strict=True))
        own = f"memref<{_shaped(array.shape, type_)}>"
        if (offset, strides) == (0, plain):
            return self._cast("memref", self._global(array, type_), own, type_)
        places = offset + np.tensordot(np.array(strides), np.indices(array.shape), 1)
        storage = np.zeros(places.max(initial=offset) + 1, array.dtype)
        storage[places] = array
        view = f"{own[:-1]}, strided<{list(strides)}, offset: {offset}>>"
        viewed = self.add(
            f"memref.reinterpret_cast {self._global(storage, type_)} to offset: [{offset}], sizes: "
            f"{list(array.shape)}, strides: {list(strides)} : "
            f"memref<{_shaped(storage.shape, type_)}> to {view}"
        )
        return self._cast("memref", viewed, view, type_)

    def _global(self, array: Any, like: Type) -> str:
        name, type_ = _unused_name("input", self._taken), f"memref<{_shaped(array.shape, like)}>"
        self._taken.add(name)
        self.globals.append(f'memref.global "private" @{name} : {type_} = {dense(array, like)}')
        return self.add(f"memref.get_global @{name} : {type_}")

    def _cast(self, dialect: str, value: str, own: str, wanted: Type) -> str:
        is_fit = own == wanted.text
        return value if is_fit else self.add(f"{dialect}.cast {value} : {own} to {wanted}")

    def element(self, value: str, type_: Type, at: tuple[int, ...]) -> str:
        if isinstance(type_, VectorType):
            return self.add(f"vector.extract {value}[{_joined(at)}] : {type_.element} from {type_}")
        if not isinstance(type_, MemRefType | TensorType):
            return value
        indices = {each: self.add(f"arith.constant {each} : index") for each in dict.fromkeys(at)}
        op = "memref.load" if isinstance(type_, MemRefType) else "tensor.extract"
        return self.add(f"{op} {value}[{_joined(map(indices.get, at))}] : {type_}")

    def print(self, value: str, type_: Type, right: Any, wrong: Any) -> None:
        """As a number; or as its bits, where the printed digits would not tell the two apart."""
        if isinstance(type_, ComplexType):
            is_real = _PRINTED(right.real) != _PRINTED(wrong.real) or right.imag == wrong.imag
            part = self.add(f"complex.{'re' if is_real else 'im'} {value} : {type_}")
            pick = np.real if is_real else np.imag
            return self.print(part, type_.part, pick(right), pick(wrong))
        if isinstance(type_, FloatType):
            looks_alike = _PRINTED(float(right)) == _PRINTED(float(wrong))
            is_subtle = right != wrong if looks_alike else right == wrong  # as 0 and -0 are
            if type_.width < 16 or (is_subtle and not math.isnan(right)):
                value = self.add(f"arith.bitcast {value} : {type_} to i{type_.width}")
                type_ = Type(f"i{type_.width}")
        if type_.text == "index":  # which would be printed without its sign
            value, type_ = self.add(f"arith.index_cast {value} : index to i64"), Type("i64")
        self.lines.append(f"vector.print {value} : {type_}")
        return None


def _shaped(shape: tuple[int, ...], type_: Type) -> str:
    return "x".join(map(str, (*shape, element_of(type_))))


def _joined(items: Any) -> str:
    return ", ".join(map(str, items))


def _symbol(name: str | None) -> str:
    if re.fullmatch(r"[A-Za-z_][\w$.]*", str(name), re.ASCII):
        return f"@{name}"
    return '@"' + "".join(f"\\{byte:02X}" for byte in str(name).encode()) + '"'


def _unused_name(stem: str, taken: set[str | None]) -> str:
    return next(name for number in count() if (name := f"{stem}{number or ''}") not in taken)
