"""Rules for ops that copy between buffers."""

from workbench.interpreter.dialects.llvm.memory import address_steps
from workbench.interpreter.fast.wasm import sandbox
from workbench.interpreter.fast.wasm.arrays import ArrayView
from workbench.interpreter.fast.wasm.code import (
    I64,
    Expr,
    Unsuited,
    any_of,
    compare,
    number,
)
from workbench.interpreter.fast.wasm.elements import read_bytes
from workbench.interpreter.fast.wasm.emitter import Emitter, rule
from workbench.interpreter.fast.wasm.rules.access import Source, entry_of, locate, source_of
from workbench.interpreter.fast.wasm.rules.buffers import escapes_of
from workbench.interpreter.fast.wasm.rules.conflicts import stamp_access
from workbench.interpreter.fast.wasm.values import leaves_of
from workbench.interpreter.memory.allocations import RANGE_BITS
from workbench.ir.model import Op, Value
from workbench.ir.types import scalar_type


def _copy(e: Emitter, source: Source, target: Source) -> None:
    sizes, code = source.sizes, e.code
    code.guard(*(compare("ne", *pair) for pair in zip(sizes, target.sizes, strict=True)))
    code.guard(*(compare("ge_u", size - 1, 2**31) for size in sizes))
    origin, to = (
        source.block(e, source.array, sizes, False),
        target.block(e, target.array, sizes, True),
    )
    pairs = zip((origin.address, *origin.strides), (to.address, *to.strides), strict=True)
    with code.when(any_of(*(compare("ne", *pair) for pair in pairs))):
        assert source.anchor and target.anchor
        apart = Expr(f"(i64.shr_u (i64.xor {source.anchor} {target.anchor}) {number(RANGE_BITS)})")
        code.guard(compare("eq", apart, 0))  # they might overlap
        e.arrays.copy(to, origin, sizes)


@rule("memref.copy")
def copy(e: Emitter, op: Op) -> None:
    _copy(e, *(source_of(e, value) for value in op.operands))


def copy_described(e: Emitter, op: Op) -> None:
    """Writes a call of `memrefCopy`, whose memrefs were put on the stack just before."""
    if (size := e.index(op.operands[0]).constant) is None:
        # Lowerings take the size of a type as the address of the element after a null pointer.
        pointer = _maker(op.operands[0], "llvm.ptrtoint").operands[0]
        size = address_steps(_maker(pointer, "llvm.getelementptr"))[0]
        e.code.guard(compare("ne", e.index(op.operands[0]), size))
    if size not in (1, 2, 4, 8):
        raise Unsuited
    sources = []
    for pointer in op.operands[1:]:
        unranked = _stored_in(e, pointer, op)
        last = _maker(unranked, "llvm.insertvalue")
        if list(last.attributes["position"]) != [1]:
            raise Unsuited
        descriptor = e[_stored_in(e, last.operands[1], op)]
        _, address, offset, *rest = e.indices(list(leaves_of(descriptor)))
        rank = len(rest) // 2
        e.code.guard(compare("ne", e.index(e[unranked].fields[0]), rank))
        strides = [stride * size for stride in rest[rank:]]
        array = ArrayView(address + offset * size, strides, scalar_type(f"i{8 * size}"))
        sources.append(Source(array, rest[:rank], address))
    _copy(e, *sources)


def _maker(value: Value, name: str) -> Op:
    if not isinstance(value.owner, Op) or value.owner.name != name:
        raise Unsuited
    return value.owner


def _stored_in(e: Emitter, pointer: Value, reader: Op) -> Value:
    """Finds the one value that is stored in a buffer on the stack, before its one other use."""
    store, *others = escapes_of(e).users_of(pointer)
    is_near = _maker(pointer, "llvm.alloca").block is store.block is reader.block
    if (
        not is_near
        or len(others) != 1
        or store.name != "llvm.store"
        or store.operands[1] is not pointer
    ):
        raise Unsuited
    return store.operands[0]


@rule("llvm.intr.memcpy")
def copy_bytes(e: Emitter, op: Op) -> None:
    target, source, size = e.indices([*op.operands, op.attributes.get("len", 0)][:3])
    shift = e.code.let(Expr(read_bytes(entry_of(e, source)(sandbox.SHIFT), 8)))
    step = e.code.let(Expr(f"(i64.shl {number(1)} {shift})"))
    e.code.guard(compare("lt_s", size, step))
    ends = [(source, False), (target, True)]
    origin, to = (locate(e, at, [at, at + size - step], shift, writes) for at, writes in ends)
    count = e.code.let(Expr(f"(i64.shr_u {size} {shift})"))
    for (address, writes), place in zip(ends, (origin, to), strict=True):
        stamp_access(e, entry_of(e, address), ArrayView(place, [step], I64), [count], writes)
    e.arrays.copy_bytes(to, origin, size)
