"""Turns a view's answer into JSON, with its arrays and long texts set apart as binary buffers."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from typing import Any

import numpy as np

from workbench.views.blocks import Block

_LONG_TEXT = 20_000


def encode(answer: Any) -> tuple[Any, list[memoryview]]:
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
            case Block():
                return plain(value.data())
            case Mapping():
                return {str(key): plain(item) for key, item in value.items()}
            case Iterable():
                return [plain(item) for item in value]
        return plain(vars(value)) if is_dataclass(value) else str(value)

    return plain(answer), buffers
