"""One module, frozen: the bytes that a worker parses, with its text and plain data made lazily."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pickle import PicklingError
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.bindings import Build
from workbench.ir.native.modules import (
    BYTECODE_MAGIC,
    keep,
    op_names_in,
    opened,
    portable_text,
    printed,
)
from workbench.ir.native.worker import Job, WorkerDied
from workbench.ir.unreadable import Remade

if TYPE_CHECKING:
    from workbench.ir.model import Op

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


@dataclass(frozen=True, repr=False)
class Snapshot:
    data: bytes
    """Bytecode, whose locations point into the text that the user loaded. Or else text that some
    other tool printed, which is shown as it is and need not parse."""
    build: Build = "upstream"

    @property
    def is_bytecode(self) -> bool:
        return self.data.startswith(BYTECODE_MAGIC)

    @cached_property
    def text(self) -> str:
        return self._look_with(printed) if self.is_bytecode else self.data.decode()

    @cached_property
    def module(self) -> Op:
        """The IR as plain data, with lines and value names as in `text`."""
        from workbench.ir.native import export  # lowering alone needs no NumPy

        try:
            if isinstance(self.data, Remade):
                return export.rebuild(self._call(export.flatten_remade, self.data, self.text))
            return export.rebuild(self._call(export.flatten_text, self.text))
        except (RecursionError, PicklingError):  # aliases and affine sums nest without brackets
            raise WorkbenchError("An attribute or type of this IR is nested too deep.") from None

    @cached_property
    def op_names(self) -> Counter[str] | None:
        """How many ops it holds of each name. `None` for text that MLIR cannot read."""
        try:
            return self._look_with(op_names_in)
        except WorkbenchError:
            if self.is_bytecode:
                raise
            return None

    def apply(
        self,
        function: Callable[Concatenate[Any, _Parameters], _Result],
        /,
        *args: _Parameters.args,
        **kwargs: _Parameters.kwargs,
    ) -> _Result:
        """`function(module, ...)`, called in a worker on a native copy of the module."""
        result: _Result = self._call(_apply, self.data, function, args, kwargs)
        return result

    def for_one_of(self, builds: Sequence[Build]) -> Snapshot:
        """Itself if one of those builds reads it, or else as text for the first."""
        if self.build in builds:
            return self
        return Snapshot(self.apply(portable_text).encode(), builds[0])

    def _look_with(self, function: Callable[[Any], _Result]) -> _Result:
        result: _Result = self._call(_look, self.data, function)
        return result

    def _call(self, function: Callable[..., _Result], *args: Any) -> _Result:
        try:
            return Job(function, build=self.build, timeout=limits.PASS_SECONDS)(*args)
        except WorkerDied as death:
            raise type(death)(f"MLIR {death.message}", death.output) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, (self.data, self.build)


def _apply(data: bytes, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    with opened(data) as module:
        return function(module, *args, **kwargs)


def _look(data: bytes, function: Callable[[Any], Any]) -> Any:
    """For a function that changes nothing, so that the module can serve the next job."""
    with opened(data) as module:
        keep(module, data)
        return function(module)
