"""`vector.print` and the runtime's functions that print, exactly as mlir-runner has them."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import Meaning, prepare, runner_function
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric.integers import unsigned
from workbench.interpreter.numeric.values import rank_of, split, widen
from workbench.interpreter.runtime.mlir_runner import (
    ELEMENT_TYPES,
    elements_in,
    ranked_argument,
    unranked_arguments,
)
from workbench.ir.arrays import row_major
from workbench.ir.types import IndexType, IntegerType, VectorType, element_of
from workbench.runs.result import Trap

# A real address would make the output differ from run to run, and from stage to stage.
_ADDRESS = "0xfeedface"
_PUNCTUATION = {"newline": "\n", "comma": ", ", "open": "( ", "close": " )", "no_punctuation": ""}


def _real(number: float) -> str:
    return "-nan" if number != number and math.copysign(1, number) < 0 else f"{number:g}"


def words_of(array: Any) -> list[str]:
    """Each element as C++ prints it."""
    flat = np.ravel(array)
    if flat.dtype.kind in "iubO":
        return [str(int(number)) for number in flat.tolist()]
    if flat.dtype.kind == "c":
        return [f"({_real(number.real)},{_real(number.imag)})" for number in flat.tolist()]
    return [_real(number) for number in widen(flat).tolist()]


def _rows(words: list[str], size: int) -> list[list[str]]:
    return [words[at : at + size] for at in range(0, len(words), size)]


def vector_text(vector: Any) -> str:
    words = words_of(vector)
    for size in reversed(np.shape(vector) or (1,)):
        words = [f"( {', '.join(row)} )" for row in _rows(words, size)]
    return words[0]


def memref_text(words: list[str], shape: Sequence[int]) -> str:
    if not (words and shape):
        return f"[{''.join(words)}]"
    for axis, size in reversed(list(enumerate(shape))):
        separator = ", " + "\n" * (axis < len(shape) - 1) + " " * (axis + 1)
        words = [f"[{separator.join(row)}]" for row in _rows(words, size)]
    return words[0]


def _printable(op: Site, value: Any, rank: int) -> Any:
    """Printing what is undefined is a fault, but harms nothing that comes after it."""
    try:
        return op.defined(value, rank)
    except Trap as trap:
        op.machine.report(trap.fault)
        return value.data


def print_for_each_thread(
    op: Site, text_of: Meaning, *values: Any, rank: int = 0, integers: bool = False
) -> None:
    machine, values = op.machine, tuple(_printable(op, value, rank) for value in values)
    for position in machine.running_threads() if machine.shape else [()]:
        own = (machine.of_thread(value, rank, position) for value in values)
        machine.print(text_of(*own), integers)
        machine.tick(op.ir)


@prepare("vector.print", carries=True)
def print_(op: Site) -> Meaning:
    end: str = op.attributes.get("stringLiteral", _PUNCTUATION[op.attributes["punctuation"].word])
    if not op.operand_types:
        return partial(print_for_each_thread, op, lambda: end)
    type_ = op.operand_types[0]

    def text_of(value: Any) -> str:
        value = unsigned(value, 64) if isinstance(element_of(type_), IndexType) else value
        return (vector_text(value) if isinstance(type_, VectorType) else words_of(value)[0]) + end

    integers = isinstance(element_of(type_), IntegerType)
    return partial(print_for_each_thread, op, text_of, rank=rank_of(type_), integers=integers)


def _print_scalar(dtype: Any, op: Site, value: Any) -> None:
    """Lowered code hands 16-bit floats over as their bits."""
    integers = np.dtype(dtype).kind in "iu"
    print_for_each_thread(
        op, lambda x: words_of(np.asarray(x).view(dtype))[0], value, integers=integers
    )


for _suffix in ("I64", "F16", "BF16", "F32", "F64"):
    runner_function(f"print{_suffix}")(partial(_print_scalar, ELEMENT_TYPES[_suffix]))
runner_function("printU64")(partial(_print_scalar, np.uint64))
for _name in ("newline", "comma", "open", "close"):
    _print = partial(print_for_each_thread, text_of=partial(_PUNCTUATION.get, _name))
    runner_function(f"print{_name.title()}")(_print)


def _header(title: str, source: Any) -> str:
    if isinstance(source, MemRef):
        offset, sizes, strides = source.offset, source.sizes, source.strides
    else:
        offset, sizes, strides = 0, source.shape, row_major(source.shape)
    layout = f"offset = {offset} sizes = {list(sizes)} strides = {list(strides)}"
    return f"{title} base@ = {_ADDRESS} rank = {len(sizes)} {layout}"


def _print_memref(title: str, suffix: str, op: Site, *arguments: Any) -> None:
    dtype = ELEMENT_TYPES[suffix]
    if title == "Memref":
        source = ranked_argument(op, arguments, dtype)
    else:
        (source,) = unranked_arguments(op, arguments, dtype)
    value = elements_in(op, source)
    array = np.asarray(_printable(op, value, np.ndim(split(value)[0])))
    array = array.view(dtype) if array.itemsize == dtype.itemsize else array
    words = words_of(array)
    if suffix == "I8":  # C++ takes these for characters
        words = list(array.tobytes().decode("latin-1"))
    op.machine.print(f"{_header(title, source)} data = \n", integers=True)
    op.machine.print(f"{memref_text(words, array.shape)}\n", array.dtype.kind in "iub")


def _print_shape(suffix: str, op: Site, *arguments: Any) -> None:
    (source,) = unranked_arguments(op, arguments, ELEMENT_TYPES[suffix])
    op.machine.print(_header("Unranked Memref", split(source)[0]), integers=True)


for _suffix in ELEMENT_TYPES:
    for _prefix in ("", "_mlir_ciface_"):
        _print = partial(_print_memref, "Unranked Memref", _suffix)
        runner_function(f"{_prefix}printMemref{_suffix}")(_print)
        runner_function(f"{_prefix}printMemrefShape{_suffix}")(partial(_print_shape, _suffix))
    runner_function(*(f"printMemref{rank}d{_suffix}" for rank in range(5)))(
        partial(_print_memref, "Memref", _suffix)
    )
