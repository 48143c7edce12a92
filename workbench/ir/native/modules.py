"""Native modules, in the worker: reading them, writing them, and keeping the last one."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.bindings import bare_context, ir, new_context, passmanager
from workbench.ir.diagnostics import diagnostics_of_error
from workbench.ir.native.worker_main import file_size_limit, stderr_to
from workbench.ir.parse_hints import OTHER_RELEASE
from workbench.ir.unreadable import Remade, has_sliced_descriptor, respelled

BYTECODE_MAGIC = b"ML\xefR"
_OP_COUNT = re.compile(r"^ *(.*?) *, (\d+)$", re.MULTILINE)

_kept: dict[bytes | str, Any] = {}


def keep(module: Any, data: bytes) -> None:
    """Spares the next job reading `data`, if it opens that. The module must be what `data` holds,
    in a context that no user's code or transform library has touched."""
    _kept.clear()
    _kept[data] = module


@contextmanager
def opened(data: bytes | str, *, bare: bool = False) -> Iterator[Any]:
    """The `builtin.module` op of that bytecode or text, in its own context, free to be changed.

    With `bare`, the context starts with no dialect loaded.
    """
    module = _kept.pop(data, None)
    if module is None:
        try:
            module = parsed(data, bare=bare)
        except ir.MLIRError as error:
            said = [d for d in diagnostics_of_error(error) if "Available dialects" not in d.message]
            reason = "\n".join(map(str, said)) or silent_refusal(data)
            line = said[0].line if said else None
            # A stage that is held as text is one that another tool printed.
            is_text = isinstance(data, str) or not data.startswith(BYTECODE_MAGIC)
            advice = f"\n{OTHER_RELEASE}" if is_text and said else ""
            raise WorkbenchError(f"MLIR cannot read this IR: {reason}{advice}", line) from None
    with module.context, ir.Location.unknown():
        yield module


def silent_refusal(data: bytes | str) -> str:
    """Why MLIR refuses IR of which it says nothing."""
    if has_sliced_descriptor(data.encode(errors="replace") if isinstance(data, str) else data):
        return "MLIR prints a #xegpu.slice in a tensor_desc type, but cannot parse one"
    return "MLIR refuses this without giving a reason"


def parsed(data: bytes | str, *, bare: bool = False) -> Any:
    """In a new context."""
    _kept.clear()
    if isinstance(data, Remade):
        return data.remake()
    data = data.encode(errors="replace") if isinstance(data, str) else data
    if not data.startswith(BYTECODE_MAGIC):
        data = respelled(data)
    return ir.Module.parse(data, bare_context() if bare else new_context()).operation


def bytecode_of(module: Any) -> bytes:
    buffer = BytesIO()
    module.write_bytecode(buffer)
    return buffer.getvalue()


def printed(module: Any, **options: bool) -> str:
    """The module as `mlir-opt` prints it. It must have been verified."""
    # Given a path, MLIR prints twice as fast as into a Python string, and can be stopped.
    with tempfile.NamedTemporaryFile() as file, file_size_limit(limits.FILE_BYTES):
        module.print(file=file.name, assume_verified=True, **options)
        return file.read().decode(errors="replace")


def portable_text(module: Any) -> str:
    """The two builds cannot read each other's bytecode."""
    return printed(module, enable_debug_info=True)


def line_in_text(location: Any) -> int:
    """The line of a location in parsed text, or 0 for any other location."""
    is_in_text = not hasattr(location, "is_a_file") or location.is_a_file()
    return getattr(location, "start_line", 0) if is_in_text else 0


def op_names_in(module: Any) -> Counter[str]:
    """MLIR's own pass counts ten times as fast as a walk in Python."""
    manager = passmanager.PassManager.parse("any(print-op-stats)", module.context)
    manager.enable_verifier(False)
    with tempfile.TemporaryFile(buffering=0) as file:
        with stderr_to(file):
            manager.run(module)
        file.seek(0)
        rows = _OP_COUNT.findall(file.read().decode(errors="replace"))
    return Counter({name: int(count) for name, count in rows})
