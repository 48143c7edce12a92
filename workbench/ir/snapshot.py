"""One module, frozen: the bytes that a worker parses, with its text and plain data made lazily."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pickle import PicklingError
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from workbench import limits
from workbench.contexts import collection_paused
from workbench.errors import WorkbenchError
from workbench.ir.bindings import Build
from workbench.ir.cleaning import without_locations
from workbench.ir.generic_form import EVERYTHING, disguises_for, is_generic
from workbench.ir.native.modules import (
    BYTECODE_MAGIC,
    keep,
    op_names_in,
    opened,
    portable_text,
    printed,
)
from workbench.ir.native.worker import Job, WorkerDied
from workbench.ir.releases import settle_differences
from workbench.ir.unreadable import Remade

if TYPE_CHECKING:
    from workbench.ir.model import Op
    from workbench.ir.native.export import FlatOp

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

ToGeneric = Callable[[str], str]
"""Has a tool parse a text without locations, and print it in generic form with debug info."""


@dataclass(frozen=True, repr=False)
class Snapshot:
    data: bytes
    """Bytecode, whose locations point into the text that the user loaded. Or else text that some
    other tool printed, which is shown as it is and need not parse."""
    build: Build = "upstream"
    to_generic: ToGeneric | None = field(default=None, compare=False)
    """For text in another tool's syntax. It is called once, when the plain data is first needed."""
    counted_ops: Counter[str] | None = field(default=None, compare=False)
    """Its `op_names`, if the worker counted them while it had the module."""

    @property
    def is_bytecode(self) -> bool:
        return self.data.startswith(BYTECODE_MAGIC)

    @cached_property
    def text(self) -> str:
        return self._look_with(printed) if self.is_bytecode else self.data.decode()

    @cached_property
    @collection_paused()
    def module(self) -> Op:
        """The IR as plain data, with lines and value names as in `text`."""
        from workbench.ir.native import export  # lowering alone needs no NumPy

        try:
            if isinstance(self.data, Remade):
                return export.rebuild(self._call(export.flatten_remade, self.data, self.text))
            if self.is_bytecode:
                return export.rebuild(self._call(export.flatten_text, self.text))
            return settle_differences(export.rebuild(self._flattened_text()))
        except (RecursionError, PicklingError):  # aliases and affine sums nest without brackets
            raise WorkbenchError("An attribute or type of this IR is nested too deep.") from None

    def _flattened_text(self) -> FlatOp:
        """MLIR 22 may not know all that another tool printed, and reads the rest in disguise."""
        from workbench.ir.native.export import flatten_text
        from workbench.ir.native.export_generic import flatten_generic

        text = without_locations(self.text)
        if self.to_generic and not is_generic(text):
            return _call_in("upstream", flatten_generic, self._generic, EVERYTHING, text)
        refusals = []
        for disguise in (None, *disguises_for(text)):
            try:
                if disguise:
                    return _call_in("upstream", flatten_generic, text, disguise, None)
                return self._call(flatten_text, text)
            except WorkbenchError as refusal:
                refusals.append(refusal)
        raise refusals[0]

    @cached_property
    def _generic(self) -> str:
        assert self.to_generic
        return self.to_generic(without_locations(self.text))

    @cached_property
    def op_names(self) -> Counter[str] | None:
        """How many ops it holds of each name. `None` for text that MLIR cannot read."""
        if self.is_bytecode:
            return self.counted_ops or self._look_with(op_names_in)
        try:
            return Counter(op.name for op in self.module.walk())
        except WorkbenchError:
            return None

    def apply(
        self,
        function: Callable[Concatenate[Any, _Parameters], _Result],
        /,
        *args: _Parameters.args,
        **kwargs: _Parameters.kwargs,
    ) -> _Result:
        """`function(module, ...)`, called in a worker on a native copy of the module."""
        result: _Result = self._call(_apply, self._native_data, function, args, kwargs)
        return result

    def for_one_of(self, builds: Sequence[Build]) -> Snapshot:
        """Itself if one of those builds reads it, or else as text for the first."""
        if self.build not in builds:
            return Snapshot(self.apply(portable_text).encode(), builds[0])
        return Snapshot(self._native_data, self.build) if self.to_generic else self

    @cached_property
    def _native_data(self) -> bytes:
        """What our own MLIR is given: a tool's generic form, if it cannot parse the tool's text."""
        if self.to_generic:
            try:
                self._look_with(op_names_in)
            except WorkbenchError:
                return self._generic.encode()
        return self.data

    def _look_with(self, function: Callable[[Any], _Result]) -> _Result:
        result: _Result = self._call(_look, self.data, function)
        return result

    def _call(self, function: Callable[..., _Result], *args: Any) -> _Result:
        return _call_in(self.build, function, *args)

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, (self.data, self.build, self.to_generic, self.counted_ops)


def _call_in(build: Build, function: Callable[..., _Result], *args: Any) -> _Result:
    try:
        return Job(function, build=build, timeout=limits.PASS_SECONDS)(*args)
    except WorkerDied as death:
        raise type(death)(f"MLIR {death.message}", death.output) from None


def _apply(data: bytes, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    with opened(data) as module:
        return function(module, *args, **kwargs)


def _look(data: bytes, function: Callable[[Any], Any]) -> Any:
    """For a function that changes nothing, so that the module can serve the next job."""
    with opened(data) as module:
        keep(module, data)
        return function(module)
