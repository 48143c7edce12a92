"""A witness as a comment in an IR file, so that checking the file tries that input first."""

import base64
import json
import math
import re
import zlib
from typing import Any

import numpy as np

from workbench import limits
from workbench.check.witness import Witness
from workbench.errors import WorkbenchError
from workbench.ir.types import FLOAT_DTYPES
from workbench.lowering.stage import Stage
from workbench.runs.request import strided

VERSION = 1
_COMMENT = re.compile(r"^// WITNESS: (\{.*)", re.MULTILINE)
_OPTIONS = ("entry", "grid", "block", "level", "lanes", "stand_ins", "searched")
_SPELLED_ELEMENTS = 256
_NAMES = (f"{kind}{width}" for kind in ("int", "uint") for width in (8, 16, 32, 64))
_DTYPES = {
    np.dtype(each).name: np.dtype(each)
    for each in (*FLOAT_DTYPES.values(), *_NAMES, bool, np.complex64, np.complex128)
}


def witness_comment(witness: Witness) -> str:
    """One line of JSON, without the comment's slashes. It names no back end."""
    default = Witness(None)
    data = {name: getattr(witness, name) for name in _OPTIONS}
    data = {name: value for name, value in data.items() if value != getattr(default, name)}
    args = []
    for index, value in enumerate(witness.args):
        first = next(at for at, other in enumerate(witness.args) if other is value)
        args.append({"same_as": first} if first < index and np.ndim(value) else _encode(value))
    whole = {"version": VERSION, **data, "args": args}
    return f"WITNESS: {json.dumps(whole, default=lambda each: each.tolist())}"


def _encode(value: Any) -> dict[str, object]:
    array = np.asarray(value)
    data: dict[str, object] = {"dtype": array.dtype.name}
    if layout := getattr(value, "layout", None):
        data["layout"] = layout
    if 0 < array.size <= _SPELLED_ELEMENTS and array.dtype.kind != "c":
        # The shortest digits that give the same float, where NumPy knows them.
        wide = array.astype(str).astype(float) if array.dtype.kind == "f" else array
        return data | {"values": (wide.astype(float) if wide.dtype.kind == "V" else wide).tolist()}
    packed = base64.b64encode(zlib.compress(array.astype(_DTYPES[array.dtype.name]).tobytes()))
    return data | {"shape": array.shape, "zlib": packed.decode()}


def recorded_witness(stage: Stage) -> Witness | None:
    """The one in the text that the user loaded, if it has one."""
    if not (found := _COMMENT.search(stage.source)):
        return None
    line = stage.source.count("\n", 0, found.start()) + 1
    try:
        data = json.loads(found[1])
        if data["version"] != VERSION:
            raise ValueError(f"it is of version {data['version']}, so a newer release wrote it")
        args: list[Any] = []
        for each in data["args"]:
            args.append(args[each["same_as"]] if "same_as" in each else _decode(each))
        options: dict[str, Any] = {"entry": None}
        options |= {name: data[name] for name in _OPTIONS if name in data}
        options |= {
            name: tuple(np.ravel(data[name]).tolist()) for name in ("grid", "block") if name in data
        }
        witness = Witness(args=tuple(args), **options)
        if not isinstance(witness.stand_ins, int | None):
            raise ValueError("stand_ins is not a whole number")
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError, zlib.error) as error:
        said = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise WorkbenchError(
            f"{stage.name}:{line}: this WITNESS cannot be read: {said}.", line
        ) from None
    return witness


def _decode(data: dict[str, Any]) -> Any:
    dtype = _DTYPES[data["dtype"]]
    if "values" in data:
        array = np.array(data["values"], dtype)
    else:
        size = math.prod(map(int, data["shape"])) * dtype.itemsize
        if not 0 <= size <= limits.ALLOCATION_BYTES:
            raise ValueError(f"an argument is over {limits.allocation_limit()}")
        unpacked = zlib.decompressobj().decompress(base64.b64decode(data["zlib"]), size + 1)
        array = np.frombuffer(unpacked, dtype).reshape(data["shape"])
    return strided(array, *data["layout"]) if "layout" in data else array[()]
