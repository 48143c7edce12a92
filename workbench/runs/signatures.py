"""The part of a stage's record that follows each function's signature through the passes."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from workbench.errors import WorkbenchError
from workbench.ir.model import Op, Value
from workbench.ir.types import DialectType, FunctionType, MemRefType
from workbench.lowering.stage import Stage
from workbench.runs.entry import find_entry, functions_in, own_signature, qualified
from workbench.runs.record import RecordPart, recorded

ResultPlace = tuple[str, int]
"""`("result", i)` or `("parameter", i)`."""


@dataclass(frozen=True)
class Signature:
    """One function's signature as callers see it, and what the passes have made of it."""

    original: FunctionType
    """In the first stage that had the function."""
    buffered: FunctionType
    """The last signature before any conversion to `llvm.func`. Inputs past the original's are
    buffers for results."""
    results: tuple[ResultPlace, ...]
    """Where in `buffered` each original result is found."""
    returned_parameters: tuple[int | None, ...] = ()
    """For each result of `buffered`, the parameter that it is, if it is one."""
    only_llvm: bool = False
    """It has been an `llvm.func` in every stage."""
    misfit: str | None = None
    """The change after which the original arguments no longer fit."""


@dataclass(frozen=True)
class Signatures(RecordPart):
    key = "signatures"

    functions: dict[str, Signature]
    """By qualified name."""
    entry: str | None = None
    """The function that a run starts in by default."""

    @classmethod
    def derive(cls, before: Self | None, module: Op) -> Self:
        known = before.functions if before else {}
        functions = {}
        for function in functions_in(module, declared_too=True):
            name = qualified(function)
            earlier = known.get(name) or _moved_here(known, function, module)
            functions[name] = _follow(earlier, function) if earlier else _first_seen(function)
        for entry in (before.entry, None) if before else (None,):
            with suppress(WorkbenchError):
                return cls(functions, find_entry(module, entry).symbol)
        return cls(functions)


def signature_record(stage: Stage, name: str | None = None) -> tuple[Op, Signature]:
    """This stage's version of the function that the input would start in, and its signature."""
    module = stage.snapshot.module
    with suppress(WorkbenchError):
        # Most passes keep the signature, and then the stages in between need not be read.
        first = recorded(stage.lineage()[0], Signatures)
        function = find_entry(module, first.entry if name is None else name)
        signature = first.functions.get(qualified(function))
        is_chosen = name is not None or first.entry is not None
        if is_chosen and signature and signature.original == own_signature(function):
            return function, signature
    own = recorded(stage, Signatures)
    function = find_entry(module, own.entry if name is None else name)
    return function, own.functions[qualified(function)]


def entry_of(stage: Stage, name: str | None = None) -> Op:
    """This stage's version of the function that the input would start in."""
    return signature_record(stage, name)[0]


def signature_of(stage: Stage, name: str | None = None) -> FunctionType:
    """What callers pass and get back: the input's signature, however it was lowered since."""
    return signature_record(stage, name)[1].original


def input_entry(stage: Stage, name: str | None = None) -> Op:
    """The entry in the first stage that has it, whose body suggests what arguments to make up."""
    entry = entry_of(stage, name)
    for earlier in stage.lineage():
        with suppress(WorkbenchError):
            found = find_entry(earlier.snapshot.module, qualified(entry) if name else entry.symbol)
            if _can_be_called(own_signature(found)):
                return found
    return entry


def _moved_here(known: dict[str, Signature], function: Op, module: Op) -> Signature | None:
    """The signature of the one function of its name, if a pass moved that to another module."""
    namesakes = [name for name in known if name.rpartition("::")[2] == function.symbol]
    if len(namesakes) != 1 or namesakes[0] in map(qualified, functions_in(module)):
        return None
    return known[namesakes[0]]


def _first_seen(function: Op) -> Signature:
    own = own_signature(function)
    places = tuple(("result", index) for index in range(len(own.results)))
    return Signature(own, own, places, _returned_parameters(function), function.name == "llvm.func")


def _follow(before: Signature, function: Op) -> Signature:
    """The signature's record once a pass has left the function as it is now."""
    if function.name == "llvm.func":
        return before
    own = own_signature(function)
    if own != before.original and not _can_be_called(before.original):
        return _first_seen(function)
    returned = _returned_parameters(function)
    now = replace(before, buffered=own, returned_parameters=returned, only_llvm=False)
    if before.misfit:
        return now
    if (moved := _move_results(before, own)) is None:
        return replace(now, misfit=f"changed from {before.buffered} to {own}")
    places = (moved[index] if kind == "result" else (kind, index) for kind, index in before.results)
    return replace(now, results=tuple(places))


def _can_be_called(signature: FunctionType) -> bool:
    """Whether arrays can stand for its types. They cannot for another compiler's own tensors."""
    types = signature.inputs + signature.results
    return not any(isinstance(each, DialectType) and "ptr" not in each.text for each in types)


def _move_results(before: Signature, new: FunctionType) -> list[ResultPlace] | None:
    """Where each result went: it stayed, became an out-parameter, or was one of the arguments."""
    old = before.buffered
    if len(old.results) == len(new.results) and len(old.inputs) == len(new.inputs):
        return [("result", index) for index in range(len(old.results))]
    added, kept = list(range(len(old.inputs), len(new.inputs))), list(range(len(new.results)))
    places = []
    for type_, parameter in zip(old.results, before.returned_parameters, strict=False):
        if isinstance(type_, MemRefType) and added:
            places.append(("parameter", added.pop(0)))
        elif isinstance(type_, MemRefType) and parameter is not None:
            places.append(("parameter", parameter))
        elif kept:
            places.append(("result", kept.pop(0)))
    fits = len(places) == len(old.results) and len(new.inputs) >= len(old.inputs)
    return places if fits and not (added or kept) else None


def _returned_parameters(function: Op) -> tuple[int | None, ...]:
    def parameter_of(value: Value) -> int | None:
        while isinstance(value.owner, Op) and value.owner.name == "memref.cast":
            value = value.owner.operands[0]
        return value.index if value.owner is function.regions[0][0] else None

    returns = (op.operands for op in function.children() if op.name.endswith(".return"))
    return tuple(map(parameter_of, next(returns, [])))
