"""C's `printf`, as the gpu dialect, the C library and CUDA offer it."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import define, runner_function
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import Place
from workbench.interpreter.runtime.libc import string_at
from workbench.interpreter.runtime.printing import print_for_each_thread

_CONVERSION = re.compile(r"%([-+ #0]*)(\d*(?:\.\d*)?)(hh|h|ll|l|z|j|t|L)?(.)")
_FLOATS = "fFeEgG"
_SHORT_BYTES = {"hh": 1, "h": 2}


@define("gpu.printf", carries=True)
def gpu_printf(op: Site, *operands: Any) -> None:
    _print(op, op.attributes["format"], *operands)


@runner_function("printf")
def printf(op: Site, template: Any, *arguments: Any) -> Any:
    return np.int32(_print(op, string_at(op, template), *arguments))


@runner_function("vprintf")
def vprintf(op: Site, template: Any, packed: Any) -> Any:
    """CUDA's, which takes the arguments as a struct."""
    arguments, end = [], 0
    for _, _, length, letter in _CONVERSION.findall(string_at(op, template)):
        if letter != "%":
            is_long = letter in "ps" or length in ("l", "ll", "z", "j", "t")
            dtype = np.dtype("f8" if letter in _FLOATS else "i8" if is_long else "i4")
            end += -end % dtype.itemsize
            arguments.append(op.load(Place(op.defined(packed) + end, dtype)))
            end += dtype.itemsize
    return printf(op, template, *arguments)


def _print(op: Site, template: str, *arguments: Any) -> int:
    """Gives the length of what the last thread printed."""
    last = ""

    def text_of(*values: Any) -> str:
        nonlocal last
        rest = iter(values)
        last = _CONVERSION.sub(lambda match: _converted(op, match, rest), template)
        return last

    drops_points = re.search(r"%[^a-z%]*l?[gG]|\.0?l?[fFeE]", template)
    print_for_each_thread(op, text_of, *arguments, integers=not drops_points)
    return len(last.encode())


def _converted(op: Site, conversion: re.Match[str], arguments: Iterator[Any]) -> str:
    flags, width, length, letter = conversion.groups()
    if letter == "%":
        return "%"
    if letter not in f"diuxXocps{_FLOATS}":
        op.unsupported(f"its format has the conversion {conversion[0]!r}")
    if (value := next(arguments, None)) is None:
        op.fault("undefined", "has fewer arguments than its format asks for")
    if letter in _FLOATS:
        flags = flags if np.isfinite(value) else flags.replace("0", "")
        return f"%{flags}{width}{letter}" % float(value)
    if value.dtype.kind not in "iub":
        op.fault("undefined", f"prints a float with {conversion[0]}, which takes an integer")
    if letter == "s":
        return f"%{flags}{width}s" % string_at(op, value)
    size = 1 if letter == "c" else _SHORT_BYTES.get(length, value.itemsize)
    number = int(value.astype(f"i{size}" if letter in "di" else f"u{size}"))
    if letter == "o" and "#" in flags and number:  # Python would write 0o, and 0x before a zero
        width = f"{width.partition('.')[0]}.{len(f'{number:o}') + 1}"
    if letter == "o" or not number:
        flags = flags.replace("#", "")
    return f"%{flags}{width}{letter}".replace("p", "#x") % number
