"""Rules for loads and stores. `locate` is the one check that they all pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from workbench.interpreter.dialects.llvm.layout import DataLayout
from workbench.interpreter.dialects.llvm.memory import space_claimed
from workbench.interpreter.fast.wasm import elements, sandbox
from workbench.interpreter.fast.wasm.arrays import ArrayView, Point, sizes_of
from workbench.interpreter.fast.wasm.code import (
    Expr,
    Unsuited,
    choose,
    compare,
    number,
)
from workbench.interpreter.fast.wasm.elements import read_bytes, size_of, width, write_bytes
from workbench.interpreter.fast.wasm.emitter import Emitter, rule
from workbench.interpreter.fast.wasm.rules.arithmetic import combine, evaluate_map
from workbench.interpreter.fast.wasm.rules.conflicts import stamp_access
from workbench.interpreter.fast.wasm.rules.views import elements_of, guard_alignment, view_of
from workbench.interpreter.fast.wasm.values import (
    Held,
    Lanes,
    Record,
    TensorRef,
    field_forms,
    form_of,
)
from workbench.interpreter.memory.allocations import RANGE_BITS
from workbench.interpreter.memory.atomics import ATOMIC_KINDS
from workbench.ir.model import Op, Value
from workbench.ir.types import Type, VectorType, element_of


def entry_of(e: Emitter, address: Expr) -> Callable[[int | Expr], Expr]:
    """Returns a function that gives the address of a word in the table's entry for a buffer."""
    shifted = f"(i64.shr_u {address} {number(RANGE_BITS - sandbox.ENTRY_BITS)})"
    mask = number(sandbox.ENTRIES - 1 << sandbox.ENTRY_BITS)
    return e.code.let(Expr(f"(i64.and {shifted} {mask})")).__add__


def locate(e: Emitter, anchor: Expr, ends: Sequence[Expr], shift: Expr | int, writes: bool) -> Expr:
    """Guards an access to the buffer that `anchor` points into, and gives the first end's place.

    The ends are addresses of elements, each of `1 << shift` bytes.
    """
    word, shift = entry_of(e, anchor), number(shift)
    base = Expr(read_bytes(word(sandbox.BASE), 8))
    count = Expr(
        read_bytes(word(shift * 8 + (sandbox.WRITABLE if writes else sandbox.READABLE)), 8)
    )
    offsets = [e.code.let(end - base) for end in dict.fromkeys(ends)]
    # The rotation makes an offset that is not a whole number of elements huge.
    e.code.guard(*(compare("ge_u", Expr(f"(i64.rotr {at} {shift})"), count) for at in offsets))
    return e.code.let(Expr(read_bytes(word(sandbox.POINTER), 8)) + offsets[0])


@dataclass(frozen=True)
class Source:
    """The elements of a memref or a tensor, or those from a pointer on."""

    array: ArrayView
    sizes: Sequence[Expr]
    anchor: Expr | None
    """An address in its buffer. A tensor has none: its own address is in the sandbox."""

    def block(self, e: Emitter, array: ArrayView, sizes: Point, writes: bool) -> ArrayView:
        """Checks that these elements of it, of which there are some, may be accessed."""
        if self.anchor is None:
            return replace(array, address=e.code.let(array.address))
        low = high = array.address
        for size, stride in zip(sizes, array.strides, strict=False):
            reach = e.code.let((size - 1) * stride)
            is_back = compare("lt_s", reach, 0)
            low, high = (
                low + choose(is_back, reach, number(0)),
                high + choose(is_back, number(0), reach),
            )
        shift = size_of(array.type).bit_length() - 1
        found = replace(
            array, address=locate(e, self.anchor, [array.address, low, high], shift, writes)
        )
        stamp_access(e, entry_of(e, self.anchor), found, sizes, writes)
        return found

    def part(self, start: Point, dims: Sequence[int | None]) -> ArrayView:
        return replace(self.array.along(dims), address=self.array.at(start))


def source_of(e: Emitter, value: Value | Held) -> Source:
    held = e[value] if isinstance(value, Value) else value
    if isinstance(held, TensorRef):
        return Source(
            ArrayView.row_major(held.fields[0], held.sizes, held.type.element), held.sizes, None
        )
    view = view_of(e, held)
    return Source(*elements_of(view), view.fields[1])


def pointee(e: Emitter, pointer: Value, type_: Type) -> Source:
    """Returns the elements at a pointer. Its base, which changes less often, names the buffer."""
    if space_claimed(pointer.type) == "workgroup":
        raise Unsuited
    anchor = pointer
    while isinstance(anchor.owner, Op) and anchor.owner.name == "llvm.getelementptr":
        if anchor in e.loop.inputs:
            break
        anchor = anchor.owner.operands[0]
    array = ArrayView(e.index(pointer), [number(size_of(type_))], type_)
    return Source(array, [], e.arrays.scalar(e[anchor]))


def read(e: Emitter, source: Source, array: ArrayView, form: Any) -> Held:
    """Loads a scalar or a vector."""
    if not isinstance(form, VectorType):
        value = elements.load(e.code, source.block(e, array, [], False).address, form)
        e.code.guard(f"(i32.and {value.note} (i32.const 1))")
        return value
    result = e.frame.lanes(form.shape, form.element)
    target, sizes = e.arrays.array(result), sizes_of(result)
    e.arrays.copy(target, source.block(e, array, sizes, False), sizes, is_read=True)
    return result


def write(e: Emitter, source: Source, array: ArrayView, held: Held) -> None:
    if isinstance(held, Lanes) and held.shape:
        given, sizes = e.arrays.array(held), sizes_of(held)
        e.arrays.copy(source.block(e, array, sizes, True), given, sizes)
    else:
        value = e.arrays.scalar(held)
        elements.store(e.code, source.block(e, array, [], True).address, value)


def element_at(
    e: Emitter, op: Op, source: Source, operands: Sequence[Value], form: Any
) -> ArrayView:
    """Returns the element that an op names, or the vector that starts there."""
    is_affine = "map" in op.attributes
    start = evaluate_map(e, op.attributes["map"], operands) if is_affine else e.indices(operands)
    rank, own = len(source.sizes), len(getattr(form, "shape", ()))
    if own > rank or (rank > len(start) and own != rank - len(start)):
        raise Unsuited
    if "vector" not in op.name:  # a vector may run past the end of a row
        e.code.guard(*(compare("ge_u", at, n) for at, n in zip(start, source.sizes, strict=False)))
    part = source.part(start, range(rank - own, rank))
    guard_alignment(e, op, part.address)
    return part


@rule("memref.load", "affine.load", "vector.load", "affine.vector_load", "tensor.extract")
def load(e: Emitter, op: Op) -> Held:
    source, form = source_of(e, op.operands[0]), form_of(op.results[0].type)
    return read(e, source, element_at(e, op, source, op.operands[1:], form), form)


@rule("memref.store", "affine.store", "vector.store", "affine.vector_store")
def store(e: Emitter, op: Op) -> None:
    value, memref, *indices = op.operands
    source = source_of(e, memref)
    write(e, source, element_at(e, op, source, indices, form_of(value.type)), e[value])


# In the order of llvm's AtomicBinOp, as far as arith has the same op.
_LLVM_ATOMICS = [
    *("assign", "addi", "subi", "andi", None, "ori", "xori"),
    *("maxs", "mins", "maxu", "minu", "addf", "subf"),
]


@rule("memref.atomic_rmw", "llvm.atomicrmw")
def update_atomically(e: Emitter, op: Op) -> Held:
    """Only one thread runs compiled code, so this is a load and a store."""
    type_, kind = form_of(op.results[0].type), None
    if op.name.startswith("memref."):
        value, memref, *indices = op.operands
        kind = list(ATOMIC_KINDS)[op.attributes["kind"]]
        array = element_at(e, op, source := source_of(e, memref), indices, type_)
    else:
        pointer, value = op.operands
        kind = dict(enumerate(_LLVM_ATOMICS)).get(op.attributes["bin_op"])
        array = (source := pointee(e, pointer, type_)).array
        guard_alignment(e, op, array.address)
    if kind is None or kind.endswith("numf") or isinstance(type_, VectorType):
        raise Unsuited
    new, address = e.index(value), source.block(e, array, [], True).address
    old = e.index(elements.load(e.code, address, type_))
    if kind != "assign":
        new = combine(e, f"{kind}i" if kind[-1] in "su" else kind, old, new)
    elements.store(e.code, address, new)
    return old


def _fields(
    e: Emitter, op: Op, form: Any, move: Callable[..., Any], held: Any, offset: int = 0
) -> Any:
    """Calls `move(source, array, form, part)` for each scalar and vector of a value in memory."""
    if isinstance(form, DataLayout):
        parts = enumerate(
            zip(field_forms(form), held.fields if held else [None] * form.count, strict=True)
        )
        fields = (_fields(e, op, f, move, x, offset + form.field(at)[1]) for at, (f, x) in parts)
        return Record(form, tuple(fields))
    if isinstance(form, VectorType) and width(form.element) not in (1, 8, 16, 32, 64):
        raise Unsuited
    source = pointee(e, op.operands[-1], element_of(form))
    if not offset:
        guard_alignment(e, op, source.array.address)
    return move(source, replace(source.array, address=source.array.address + offset), form, held)


def _packed(e: Emitter, source: Source, array: ArrayView, bits: Lanes, writes: bool) -> None:
    """Moves a vector of `i1`, which has eight elements in each byte."""
    lanes, count, size = e.arrays.array(bits), sizes_of(bits), [number(-(-bits.shape[0] // 8))]
    packed = source.block(e, array, size, writes)
    e.arrays.guard_notes(*((lanes, count) if writes else (packed, size)), only_unset=False)
    with e.arrays.kernel(count), e.arrays.nest(count) as (at,):
        byte, place = (
            packed.address + Expr(f"(i64.shr_u {at} {number(3)})"),
            f"(i64.and {at} {number(7)})",
        )
        if writes:
            earlier = choose(compare("eq", Expr(place), 0), number(0), Expr(read_bytes(byte, 1)))
            new = f"(i64.or {earlier} (i64.shl {read_bytes(lanes.at([at]), 1)} {place}))"
            e.code.add(write_bytes(byte, 1, new), write_bytes(byte, 1, number(0), "$notes"))
        else:
            bit = elements.wrap(f"(i64.shr_u {read_bytes(byte, 1)} {place})", bits.type)
            elements.store(e.code, lanes.at([at]), bit)


def _is_packed(form: Any) -> bool:
    return isinstance(form, VectorType) and width(form.element) == 1


@rule("llvm.load")
def load_pointee(e: Emitter, op: Op) -> Held:
    def move(source: Source, array: ArrayView, form: Any, _: None) -> Held:
        if not _is_packed(form):
            return read(e, source, array, form)
        _packed(e, source, array, bits := e.frame.lanes(form.shape, form.element), False)
        return bits

    result: Held = _fields(e, op, form_of(op.results[0].type), move, None)
    return result


@rule("llvm.store")
def store_pointee(e: Emitter, op: Op) -> None:
    """If a later field is handed over, the plain meaning writes the earlier ones again."""

    def move(source: Source, array: ArrayView, form: Any, part: Any) -> None:
        _packed(e, source, array, part, True) if _is_packed(form) else write(e, source, array, part)

    _fields(e, op, form_of(op.operands[0].type), move, e[op.operands[0]])
