"""The C library's memory functions, on either machine."""

from collections.abc import Sequence
from dataclasses import replace

from workbench.backends.lower.code import POINTER, Root, Scalar
from workbench.backends.lower.data import Unlowerable, View, splat
from workbench.backends.lower.machine import machine
from workbench.backends.lower.moves import copy
from workbench.backends.lower.numbers import convert
from workbench.ir.model import Op

C_MEMORY = {
    "malloc": "i", "calloc": "ii", "aligned_alloc": "ii", "free": "p",
    "memcpy": "ppi", "memmove": "ppi", "memset": "pii",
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
    size = convert(arguments[-1], "i64")
    if "alloc" in name:  # both machines give zeroed memory
        pointer = machine().allocate(size * convert(first, "i64") if name == "calloc" else size)
        return replace(pointer, root=Root(on_heap=True))
    if name == "memset":
        source = splat(convert(arguments[1], "i8"), [size])
    else:
        source = View.dense(arguments[1], "i8", [size]).tile()
    copy(source, View.dense(first, "i8", [size]))
    return first
