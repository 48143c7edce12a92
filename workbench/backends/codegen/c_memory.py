"""The C library's memory functions and the runner's `memrefCopy`, on either machine."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.backends.codegen.emit import ANY_MEMORY, POINTER, Index, Root, Scalar, integer
from workbench.backends.codegen.flow import Variable, loop
from workbench.backends.codegen.moves import copy
from workbench.backends.codegen.numbers import convert
from workbench.backends.codegen.pointers import advance, load, store
from workbench.backends.codegen.target import machine, team
from workbench.backends.codegen.tiles import StridedView, Unlowerable, splat
from workbench.ir.model import Op

C_MEMORY = {
    "malloc": "i", "calloc": "ii", "aligned_alloc": "ii", "free": "p",
    "memcpy": "ppi", "memmove": "ppi", "memset": "pii", "memrefCopy": "ipp",
}  # fmt: skip
"""Each one's parameters: pointers and integers."""


def c_memory(op: Op, name: str, arguments: Sequence[Scalar]) -> Scalar:
    kinds = "".join("p" if v.type.text.startswith(POINTER) else v.type.text[0] for v in op.operands)
    if kinds[: len(arguments)] != C_MEMORY[name] or not all(
        v.type.text.startswith(POINTER) for v in op.results
    ):
        raise Unlowerable(f"@{name} is declared with other types than the C library's")
    first = arguments[0]
    if name == "free":
        machine().free(first)
        return first
    if name == "memrefCopy":
        _copy_memref(convert(first, "i64"), *arguments[1:])
        return first
    size = convert(arguments[-1], "i64")
    if "alloc" in name:  # both machines give zeroed memory
        pointer = machine().allocate(size * convert(first, "i64") if name == "calloc" else size)
        return replace(pointer, root=Root(on_heap=True))
    if name == "memset":
        source = splat(convert(arguments[1], "i8"), [size])
    else:
        source = StridedView.dense(arguments[1], "i8", [size]).tile()
    copy(source, StridedView.dense(first, "i8", [size]))
    return first


def _copy_memref(item: Scalar, *unranked: Scalar) -> None:
    """Each of the two pointers is to a rank and to the address of a descriptor."""
    team().access(reads=[ANY_MEMORY])
    rank = load(unranked[0], "i64")
    descriptors = [load(advance(pair, 1, "i64"), POINTER) for pair in unranked]

    def word(descriptor: Scalar, index: Index) -> Scalar:
        return load(advance(descriptor, index, "i64"), "i64")

    count = Variable.holding(integer(1))
    with loop(0, rank) as axis:
        count.set(count.get() * word(descriptors[0], axis + 3))
    with machine().touching_anything(), team().spread([count.get()]) as (position,):
        rest, offsets = (
            Variable.holding(position),
            [Variable.holding(word(d, 2)) for d in descriptors],
        )
        with loop(0, rank) as step:
            axis = rank - 1 - step
            size = word(descriptors[0], axis + 3)
            for offset, descriptor in zip(offsets, descriptors, strict=True):
                offset.set(offset.get() + rest.get() % size * word(descriptor, axis + rank + 3))
            rest.set(rest.get() // size)
        source, target = (
            advance(load(advance(descriptor, 1, "i64"), POINTER), offset.get() * item)
            for offset, descriptor in zip(offsets, descriptors, strict=True)
        )
        with loop(0, item) as byte:
            store(load(advance(source, byte), "i8"), advance(target, byte))
