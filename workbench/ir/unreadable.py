"""What MLIR 22 prints and then cannot parse."""

import re
from collections.abc import Callable
from typing import Any

_BARE_PRINT = re.compile(rb"vector\.print(?= *\n\s*%[\w:$., %-]+=)")
_SWITCH = re.compile(rb"cf\.switch \S+ : i(\d+), \[[^\]]*")
_CASE = re.compile(rb"(?<=\s)\d+(?=: \^)")
_SLICED_DESCRIPTOR = re.compile(
    rb"(tensor_desc<[^<>]*(?:<[^<>]*>)?), (?:#xegpu\.slice<)+#xegpu\.layout<[^>]*>"
    rb"(?:, dims = \[[^\]]*\]>)+"
)


class Remade(bytes):
    """Bytecode that MLIR cannot read, with a way to make its module again."""

    remake: Callable[[], Any]


def respelled(text: bytes) -> bytes:
    """The same IR, on the same lines."""
    text = _BARE_PRINT.sub(rb"\g<0> punctuation <newline>", text)
    return _SWITCH.sub(_with_signed_cases, text)


def _with_signed_cases(switch: re.Match[bytes]) -> bytes:
    width = min(int(switch[1]), 64)

    def signed(case: re.Match[bytes]) -> bytes:
        number = int(case[0])
        return b"%d" % (number - 2**width) if number.bit_length() == width else case[0]

    return _CASE.sub(signed, switch[0])


def has_sliced_descriptor(data: bytes) -> bool:
    """`xegpu-propagate-layout` makes that type, which no text or bytecode can give."""
    return b"#xegpu.slice" in data and bool(_SLICED_DESCRIPTOR.search(data))


def without_descriptor_slices(text: str) -> str:
    """The same ops on the same lines, though not of the same types."""
    return _SLICED_DESCRIPTOR.sub(rb"\1", text.encode()).decode()
