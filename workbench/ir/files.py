"""Reads the user's files, up to the limit on their size."""

import bz2
import gzip
import json
import lzma
import os
import re
import zlib
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import IO, Any, AnyStr

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.user_files import protect_input

_COMPRESSIONS: dict[bytes, Callable[[BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh[1-9]1AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def read_path(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            check_size(os.fstat(file.fileno()).st_size, path.name)
            return read_file(file, path.name)
    except OSError as error:
        raise WorkbenchError(f"{path} cannot be read: {error.strerror}.") from None


def read_file(file: IO[AnyStr], name: str) -> AnyStr:
    """A pipe or a device has no size, and may have no end."""
    protect_input(file)
    read = getattr(file, "read1", file.read)  # with `read`, a terminal needs Ctrl-D twice
    pieces, size = [file.read(0)], 0
    try:
        while piece := read(2**20):
            pieces.append(piece)
            check_size(size := size + len(piece), name)
    except UnicodeDecodeError as error:
        raise WorkbenchError(
            f"{name} is not {error.encoding} text. Give its path, or open it as binary."
        ) from None
    return pieces[0].join(pieces)


def check_size(size: int, name: str) -> None:
    if size > limits.FILE_BYTES:
        raise WorkbenchError(f"{name} is larger than {limits.file_limit()}.")


def decompressed(data: bytes, name: str) -> bytes:
    """What gzip, bzip2 or xz packed, within the limit on size. Other data stays as it is."""
    for magic, open_packed in _COMPRESSIONS.items():
        if re.match(magic, data):
            try:
                with open_packed(BytesIO(data)) as file:
                    return bytes(read_file(file, name))
            except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
                raise WorkbenchError(f"{name} cannot be unpacked: {error}.") from None
    return data


def decoded(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    return data.decode(json.detect_encoding(data), errors="replace")
