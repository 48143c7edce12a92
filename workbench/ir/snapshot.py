"""One module, frozen: the bytes that a worker parses, with its text and plain data made lazily."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.bindings import Build, ir, new_context
from workbench.ir.diagnostics import diagnostics_of
from workbench.ir.worker import Job, WorkerDied

if TYPE_CHECKING:
    from workbench.ir.model import Op

BYTECODE_MAGIC = b"ML\xefR"
_BARE_PRINT = re.compile(rb"vector\.print(?= *\n\s*%[\w:$., %-]+=)")

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


@dataclass(frozen=True, repr=False)
class Snapshot:
    data: bytes
    """Bytecode, whose locations point into the text that the user loaded. Or else text that some
    other tool printed, which is shown as it is and need not parse."""
    build: Build = "upstream"

    @cached_property
    def text(self) -> str:
        if not self.data.startswith(BYTECODE_MAGIC):
            return self.data.decode()
        return self.apply(printed)

    @cached_property
    def module(self) -> Op:
        """The IR as plain data, with lines and value names as in `text`."""
        from workbench.ir.export import flatten_text, rebuild  # lowering alone needs no NumPy

        return rebuild(self._call(flatten_text, self.text))

    def apply(
        self,
        function: Callable[Concatenate[Any, _Parameters], _Result],
        /,
        *args: _Parameters.args,
        **kwargs: _Parameters.kwargs,
    ) -> _Result:
        """`function(module, ...)`, called in a worker on a fresh native copy of the module."""
        result: _Result = self._call(_apply, self.data, function, args, kwargs)
        return result

    def _call(self, function: Callable[..., Any], *args: Any) -> Any:
        try:
            return Job(function, build=self.build, timeout=limits.PASS_SECONDS)(*args)
        except WorkerDied as death:
            raise type(death)(f"MLIR {death.message}", death.output) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, (self.data, self.build)


@contextmanager
def opened(data: bytes | str) -> Iterator[Any]:
    """In a worker: the native `builtin.module` op of that bytecode or text, in its own context."""
    with new_context(), ir.Location.unknown():
        try:
            module = parsed(data)
        except ir.MLIRError as error:
            said = [found for native in error.error_diagnostics for found in diagnostics_of(native)]
            reason = "\n".join(map(str, said)) or "MLIR gives no reason."
            line = said[0].line if said else None
            raise WorkbenchError(f"MLIR cannot read this IR: {reason}", line) from None
        yield module.operation


def parsed(data: bytes | str) -> Any:
    """The native module. MLIR cannot read its own bare `vector.print` before a definition."""
    data = data.encode(errors="replace") if isinstance(data, str) else data
    if not data.startswith(BYTECODE_MAGIC):
        data = _BARE_PRINT.sub(rb"\g<0> punctuation <newline>", data)
    return ir.Module.parse(data)


def bytecode_of(module: Any) -> bytes:
    buffer = BytesIO()
    module.write_bytecode(buffer)
    return buffer.getvalue()


def printed(module: Any) -> str:
    """The module as `mlir-opt` prints it. It must have been verified."""
    return str(module.get_asm(assume_verified=True))


def _apply(data: bytes, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    with opened(data) as module:
        return function(module, *args, **kwargs)
