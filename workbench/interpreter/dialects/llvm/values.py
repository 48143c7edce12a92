"""Constants, casts, and the parts of vectors, structs and arrays. Arithmetic is arith's."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.arith import casts
from workbench.interpreter.dialects.arith.ops import alias, wide_constant
from workbench.interpreter.dialects.llvm.layout import DataLayout, layout_of, plain_type
from workbench.interpreter.dialects.ub import lasting_poison
from workbench.interpreter.dialects.vector import ops as vector
from workbench.interpreter.engine.data_movement import move_elements
from workbench.interpreter.engine.definitions import Meaning, define, elementwise, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.integers import unsigned, width_of, wrap_integer
from workbench.interpreter.numeric.values import Aggregate, Undefined, rank_of, retyped, split
from workbench.ir.attributes import Elements
from workbench.ir.types import IntegerType, dtype_of, scalar_type

alias("llvm", "arith", **{name: f"{name}i" for name in ("add", "sub", "mul", "and", "or", "xor")})
alias("llvm", "arith", **{f"f{n}": f"{n}f" for n in ("add", "sub", "mul", "div", "rem", "neg")})
alias(
    "llvm", "arith", **{name: name for name in ("sitofp", "uitofp", "fptosi", "fptoui", "select")}
)
alias("llvm", "arith", sdiv="divsi", udiv="divui", srem="remsi", urem="remui")
alias("llvm", "arith", shl="shli", lshr="shrui", ashr="shrsi", icmp="cmpi", fcmp="cmpf")
alias("llvm", "arith", sext="extsi", zext="extui", trunc="trunci", fpext="extf", fptrunc="truncf")


def constant_of(op: Site, layout: DataLayout, value: Any) -> Any:
    if isinstance(value, str):
        value = np.frombuffer(value.encode(errors="surrogateescape"), np.int8)
    elif isinstance(value, Elements):
        value = value.array()
    if not layout.leaf:
        if isinstance(value, np.ndarray):
            value = value.reshape(layout.count, -1)
        return layout.assembled(lambda field, index: constant_of(op, field, value[index]))
    if isinstance(value, np.ndarray):
        shaped = value.reshape(getattr(layout.leaf, "shape", ()))[()]
        return retyped(shaped, layout.leaf)
    if isinstance(value, int) and isinstance(layout.leaf, IntegerType):
        return wrap_integer(int(value), layout.leaf)
    if layout.rank and width_of(layout.leaf) > 64:
        return wide_constant(value, layout.leaf)
    if isinstance(value, float) and isinstance(layout.leaf, IntegerType):
        # LLVM holds an 8-bit float as an integer, and only the text still says which float it is.
        line = op.machine.stage.snapshot.text.splitlines()[op.line - 1]
        if written := re.search(r" : (f\w+)\)", line):
            type_ = scalar_type(written[1])
            return casts.reinterpreted(dtype_of(type_).type(value), type_, layout.leaf)
    if not isinstance(value, int | float) or isinstance(layout.leaf, IntegerType):
        op.unsupported(f"the constant {value} does not fit {layout.leaf}")
    return layout.dtype.type(value)


@prepare("llvm.mlir.constant")
def constant(op: Site) -> Meaning:
    value = constant_of(op, layout_of(op.type), op.attributes["value"])
    return lambda: value


@prepare("llvm.mlir.zero")
def zero(op: Site) -> Meaning:
    value = layout_of(op.type).filled(lambda zeros: zeros)
    return lambda: value


@prepare("llvm.mlir.poison", "llvm.mlir.undef")
def poison(op: Site) -> Meaning:
    layout = layout_of(op.type)
    if layout.leaf:
        return lasting_poison(op, layout.filled(np.asarray)[()])
    # Nearly all are descriptors about to be filled in, so the run stays on its fast path until
    # `extractvalue` finds a field that was not.
    cause = op.describe("undefined", "gives poison")
    value = layout.filled(lambda zeros: Undefined(zeros, np.ones(zeros.shape, bool)[()], cause))
    return lambda: value


@define("llvm.freeze", carries=True)
def freeze(op: Site, value: Any) -> Any:
    if isinstance(value, Aggregate):
        return Aggregate(tuple(freeze(op, item) for item in value.items), value.ranks)
    return split(value)[0]


@prepare("llvm.extractvalue", carries=True)
def extractvalue(op: Site) -> Meaning:
    position, compiler = op.attributes["position"], op.machine.compiler

    def run(value: Any) -> Any:
        for index in position:
            value = value.items[index]
        if type(value) is Undefined:
            compiler.guard_meanings()
        return value

    return run


@prepare("llvm.insertvalue", carries=True)
def insertvalue(op: Site) -> Meaning:
    def replaced(whole: Aggregate, part: Any, position: Sequence[int]) -> Aggregate:
        items, index = list(whole.items), position[0]
        items[index] = replaced(items[index], part, position[1:]) if position[1:] else part
        return Aggregate(tuple(items), whole.ranks)

    position = op.attributes["position"]
    return lambda whole, part: replaced(whole, part, position)


@define("llvm.extractelement", carries=True)
def extractelement(op: Site, source: Any, position: Any) -> Any:
    return vector.extracted(op, source, [op.defined(position)])


@define("llvm.insertelement", carries=True)
def insertelement(op: Site, target: Any, element: Any, position: Any) -> Any:
    return vector.inserted(op, element, target, [op.defined(position)])


@prepare("llvm.bitcast", carries=True)
def bitcast(op: Site) -> Meaning:
    source, target = plain_type(op.operand_types[0]), plain_type(op.type)

    def run(value: Any) -> Any:
        row = value if rank_of(source) else move_elements(lambda x: np.asarray(x)[..., None], value)
        row = vector.bits_as(row, source, target)
        return row if rank_of(target) else move_elements(_only, row)

    return run


def _only(row: Any) -> Any:
    element = row[..., 0]
    return element if element.dtype.kind == "O" else element[()]


@elementwise("llvm.ptrtoint", "llvm.inttoptr", "llvm.addrspacecast", exact=True)
def address_cast(op: Site) -> Meaning:
    width, target = width_of(op.operand_types[0]), plain_type(op.type)
    if width == width_of(target):
        return lambda value: value
    return lambda value: wrap_integer(unsigned(value, width), target)
