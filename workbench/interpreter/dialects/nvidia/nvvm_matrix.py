"""NVVM's `mma.sync`, `wmma`, `ldmatrix` and `cp.async`, which pack elements into registers."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.llvm.layout import layout_of
from workbench.interpreter.dialects.llvm.memory import byte_spans, space_claimed
from workbench.interpreter.dialects.nvidia import warp
from workbench.interpreter.dialects.vector.ops import bits_as
from workbench.interpreter.engine.data_movement import move_elements
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.kernels import threads_of
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import propagate_undefined
from workbench.interpreter.memory.alignment import check_alignment
from workbench.interpreter.memory.async_copies import AsyncCopies
from workbench.interpreter.memory.place import Place, as_index
from workbench.interpreter.numeric.integers import width_of
from workbench.interpreter.numeric.values import Aggregate, align_batches, expand, rank_of
from workbench.ir.dialects.nvvm import mma_element, mma_shape
from workbench.ir.types import Type, dtype_of, element_of
from workbench.layouts.nvidia.fragments import WARP

_Table = tuple[Any, tuple[int, int]]
"""The cells that each lane holds of a matrix, and its shape."""


def _unpack(registers: Sequence[Any], type_: Type, element: Type) -> Any:
    """The elements in registers of that type, as one row."""

    def join(*parts: Any) -> Any:
        rows = parts if rank_of(type_) else [np.asarray(part)[..., None] for part in parts]
        return np.concatenate(align_batches(rows, [1] * len(rows)), -1)

    return bits_as(move_elements(join, *registers), type_, element)


def _pack(row: Any, element: Type, result: Type) -> Any:
    """The reverse of `_unpack`, for a struct of registers or a single one."""
    layout = layout_of(result)
    register = layout.leaf or layout.fields[0].leaf
    words, size = bits_as(row, element, register), math.prod(getattr(register, "shape", ()))

    def cut(number: int) -> Any:
        part = slice(number * size, (number + 1) * size) if rank_of(register) else number
        return move_elements(lambda each: each[..., part][()], words)

    return cut(0) if layout.leaf else layout.assembled(lambda _, number: cut(number))


def _register(result: Type) -> Type:
    layout = layout_of(result)
    register: Type = layout.leaf or layout.fields[0].leaf
    return register


def _element(op: Site, attribute: str) -> Type:
    if (element := mma_element(op.ir, attribute)) is None:
        op.unsupported(f"factors of type {op.attributes[attribute].word} are not modelled")
    return element


def _multiplier(
    op: Site, tables: Sequence[_Table], factors: Sequence[str], split: Callable[[Any], Any]
) -> Meaning:
    """`factors` name the attributes with the types of A and B. `split` groups the operands."""
    types = [group[0] for group in split(op.operand_types)]
    elements = [*(_element(op, name) for name in factors), element_of(types[2])]
    result = element_of(_register(op.type))
    is_tf32 = getattr(op.attributes.get(factors[0]), "word", "") == "tf32"
    saturates = "satfinite" in str(op.attributes.get("intOverflowBehavior"))

    def product(*rows: Any) -> Any:
        a, b, c = (warp.assemble(op, row, *table) for row, table in zip(rows, tables, strict=True))
        return warp.distribute(warp.multiply(result, a, b, c, is_tf32, saturates), tables[2][0])

    def run(*operands: Any) -> Any:
        warp.join_warp(op)
        rows = map(_unpack, split(operands), types, elements)
        return _pack(propagate_undefined(product, *rows), result, op.type)

    return run


@prepare("nvvm.mma.sync", carries=True, rounds=True)
def mma_sync(op: Site) -> Meaning:
    factors = ("multiplicandAPtxType", "multiplicandBPtxType")
    fragments = warp.mma_fragments(op, *mma_shape(op.ir), width_of(_element(op, factors[0])))
    return _multiplier(op, [(each.cells, each.shape) for each in fragments], factors, op.groups)


def _wmma_table(op: Site, role: str, element: Type) -> _Table:
    """PTX leaves open which lane holds what, so here they take the rows in turn.

    A lane has 16 elements of an f16 factor whatever its size, so that some are held twice.
    """
    m, n, k = mma_shape(op.ir)
    shape = {"a": (m, k), "b": (k, n), "c": (m, n)}[role]
    if width_of(element) < 8:
        op.unsupported("its elements are narrower than a byte")
    size = math.prod(shape)
    count = 16 if role != "c" and element.text == "f16" else size // WARP
    return np.arange(WARP * count).reshape(WARP, count) % size, shape


def _wmma_place(op: Site, address: Any, stride: Any, role: str, element: Type) -> Place:
    address, stride = as_index(op.defined(address)), as_index(op.defined(stride))
    warp.join_warp(op, address, stride)
    cells, shape = _wmma_table(op, role, element)
    row, column = np.divmod(cells[threads_of(op).lane_id], shape[1])
    major, minor = (row, column) if op.attributes["layout"].word == "row" else (column, row)
    offsets, space = major * expand(stride, 1) + minor, space_claimed(op.operand_types[0])
    return Place(expand(address, 1), dtype_of(element), offsets, 1, space=space, collective=True)


@prepare("nvvm.wmma.load", effects=True)
def wmma_load(op: Site) -> Meaning:
    role, element = op.attributes["frag"].word, _element(op, "eltype")

    def run(address: Any, stride: Any) -> Aggregate:
        loaded = op.load(_wmma_place(op, address, stride, role, element))
        fragment: Aggregate = _pack(loaded, element, op.type)
        return fragment

    return run


@define("nvvm.wmma.store", carries=True)
def wmma_store(op: Site, address: Any, *operands: Any) -> None:
    (*registers, stride), element = operands, _element(op, "eltype")
    place = _wmma_place(op, address, stride, "c", element)
    op.store(place, _unpack(registers, op.operand_types[1], element))


@prepare("nvvm.wmma.mma", carries=True, rounds=True)
def wmma_mma(op: Site) -> Meaning:
    """`eltypeA` is that of both factors, and `eltypeB` that of the sum."""
    factor, total = _element(op, "eltypeA"), _element(op, "eltypeB")
    tables = [_wmma_table(op, *each) for each in zip("abc", (factor, factor, total), strict=True)]
    a, b = (
        -(-cells.shape[1] * width_of(factor) // max(width_of(factor), 32))
        for cells, _ in tables[:2]
    )
    return _multiplier(
        op, tables, ("eltypeA", "eltypeA"), lambda all_: (all_[:a], all_[a : a + b], all_[a + b :])
    )


@prepare("nvvm.ldmatrix", effects=True, carries=True)
def ldmatrix(op: Site) -> Meaning:
    if op.attributes["eltType"].word != "b16":
        op.unsupported("only 8×8 matrices of 16-bit elements are modelled")
    count, transposed = op.attributes["num"], op.attributes["layout"].word == "col"
    return lambda address: _pack(
        warp.load_matrices(op, address, count, transposed), warp.HALF_WORD, op.type
    )


@define("nvvm.cp.async.shared.global")
def cp_async(op: Site, target: Any, source: Any, *given: Any) -> None:
    """It reads only as many bytes as its last operand says, and fills the rest with zeros."""
    size = op.attributes["size"]
    limit = given[0] if given else size
    op.fault_if((limit < 0) | (limit > size), "undefined", "reads more than it writes")
    check_alignment(op, source, size, mask=np.not_equal(limit, 0))
    check_alignment(op, target, size)
    writing, reading = byte_spans(op, size, target, source, cut_at=limit)
    writing.space = "workgroup"
    is_read = np.arange(0, size, reading.dtype.itemsize) < expand(limit, 1)
    op.machine.state(AsyncCopies).start(op, writing, op.load(reading, is_read))
