"""Turns a view's answer into JSON, with its arrays and long texts set apart as binary buffers."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.views.blocks import ViewBlock

_LONG_TEXT = 20_000


@dataclass
class Remote:
    """An array of which the front end reads only a little at a time."""

    array: NDArray[Any]


def encode(
    answer: Any, keep: Callable[[NDArray[Any]], int] | None = None
) -> tuple[Any, list[memoryview]]:
    """`keep` holds a `Remote` array back, and gives the number by which to ask for parts of it."""
    buffers: list[memoryview] = []

    def set_apart(content: memoryview, kind: str) -> dict[str, Any]:
        buffers.append(content)
        return {"$buffer": len(buffers) - 1, "kind": kind}

    def plain(value: Any) -> Any:
        match value:
            case str() if len(value) > _LONG_TEXT:
                return set_apart(memoryview(value.encode(errors="replace")), "text")
            case str():
                return value.encode(errors="replace").decode()
            case np.generic():
                return plain(value.item())
            case float() if not math.isfinite(value):
                return str(value)
            case None | int() | float():
                return value
            case np.ndarray():
                return set_apart(np.ravel(value).view(np.uint8).data, value.dtype.name)
            case Remote(array) if keep:
                return {"remote": keep(array), "kind": array.dtype.name, "length": array.size}
            case Remote(array):
                return plain(array)
            case ViewBlock():
                return plain(value.data())
            case Mapping():
                return {str(key): plain(item) for key, item in value.items()}
            case Iterable():
                return [plain(item) for item in value]
        return plain(vars(value)) if is_dataclass(value) else str(value)

    return plain(answer), buffers
