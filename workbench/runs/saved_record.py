"""A stage's record as JSON data, so that the stage can run without the stages before it."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from workbench.errors import WorkbenchError
from workbench.ir.bindings import Build
from workbench.ir.snapshot import Snapshot
from workbench.ir.types import FunctionType
from workbench.lowering.stage import Stage
from workbench.runs.dialects import DIALECTS
from workbench.runs.record import RecordPart, recorded
from workbench.runs.signatures import Signatures

VERSION = 1
_PARTS: list[type[RecordPart]] = [Signatures, *(p for each in DIALECTS for p in each.record_parts)]


def save_record(stage: Stage) -> dict[str, object]:
    """The stage's whole record, as data that `json.dumps` takes."""
    return {"version": VERSION} | {kind.key: _encode(recorded(stage, kind)) for kind in _PARTS}


def restore_record(stage: Stage, saved: Mapping[str, object]) -> Stage:
    """The stage's IR as a first stage that inherits a saved record."""
    if not isinstance(saved, Mapping) or saved.get("version") != VERSION:
        raise WorkbenchError(
            f"This is not a stage record of version {VERSION}. A newer release may have saved it."
        )
    inherited: dict[type, object] = {}
    for kind in _PARTS:
        try:
            if kind.key in saved:
                inherited[kind] = _decode(saved[kind.key], kind, stage.snapshot.build)
        except (AttributeError, KeyError, TypeError, ValueError, WorkbenchError):
            raise WorkbenchError(f"The {kind.key} of this stage record cannot be read.") from None
    return replace(stage, step=None, previous=None, inherited=inherited)


def _encode(value: Any) -> object:
    if isinstance(value, FunctionType):
        inputs, results = (", ".join(map(str, types)) for types in (value.inputs, value.results))
        return f"({inputs}) -> ({results})"
    if is_dataclass(value):
        given = ((field, getattr(value, field.name)) for field in fields(value))
        return {field.name: _encode(each) for field, each in given if each != field.default}
    if isinstance(value, Mapping):
        return {key: _encode(each) for key, each in value.items()}
    if isinstance(value, tuple | frozenset):
        return [_encode(each) for each in (value if isinstance(value, tuple) else sorted(value))]
    return value


def _decode(data: Any, kind: Any, build: Build) -> Any:
    """The value of the annotated type `kind` that `_encode` turned into `data`."""
    origin, parameters = get_origin(kind), get_args(kind)
    if origin is UnionType:
        (present,) = set(parameters) - {NoneType}
        return None if data is None else _decode(data, present, build)
    if kind is FunctionType:
        holder = Snapshot(f"module attributes {{record.type = {data}}} {{}}".encode(), build)
        data = holder.module.attributes["record.type"]
    elif isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: _decode(each, hints[name], build) for name, each in data.items()})
    elif origin is dict:
        return {key: _decode(each, parameters[1], build) for key, each in data.items()}
    elif origin in (tuple, frozenset):
        if origin is frozenset or parameters[-1] is ...:
            parameters = parameters[:1] * len(data)
        return origin(_decode(*pair, build) for pair in zip(data, parameters, strict=True))
    if not isinstance(data, kind):
        raise TypeError(data)
    return data
