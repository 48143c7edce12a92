"""`load` and `example`: from whatever the user has to a program."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NoReturn, cast, overload

from workbench.errors import WorkbenchError
from workbench.ir.cleaning import Part, parts_of, plain_spaces
from workbench.ir.diagnostics import Diagnostic
from workbench.ir.files import check_size, decoded, decompressed, read_file, read_path
from workbench.ir.native.modules import BYTECODE_MAGIC
from workbench.ir.parsing import parse_part
from workbench.ir.snapshot import Snapshot, ToGeneric
from workbench.lowering.foreign.triton import stages as triton
from workbench.lowering.stage import Stage
from workbench.program import Program, trace_of_stages
from workbench.trace import Trace
from workbench.wording import did_you_mean, listed

if TYPE_CHECKING:
    from workbench.views.stepper.upload import Upload

_EXAMPLES = Path(__file__).parent / "examples"


class Programs(Sequence[Program | Trace]):
    """The separate programs of a `// -----` file, or the trace of each kernel in a log of Triton's.

    Each is parsed when it is picked.
    """

    def __init__(
        self,
        name: str,
        parts: list[Part],
        parse: Callable[[Part], Program | Trace],
        what: str = "separate programs (split by `// -----` or fenced)",
    ) -> None:
        self._name, self._parts, self._parse, self._what = name, parts, parse, what

    def __len__(self) -> int:
        return len(self._parts)

    @overload
    def __getitem__(self, index: int) -> Program | Trace: ...
    @overload
    def __getitem__(self, index: slice) -> "Programs": ...
    def __getitem__(self, index: int | slice) -> "Program | Trace | Programs":
        if isinstance(index, slice):
            return Programs(self._name, self._parts[index], self._parse, self._what)
        if not -len(self) <= index < len(self):
            raise IndexError(f"{self._name} holds programs 0 to {len(self) - 1}, not {index}.")
        return self._parse(self._parts[index])

    def __repr__(self) -> str:
        lines = listed([str(part.first_line) for part in self._parts], 20)
        return (
            f"{self._name} holds {len(self)} {self._what}, "
            f"at lines {lines}. Pick one by its index, such as [0]."
        )

    def __getattr__(self, name: str) -> NoReturn:
        if not name.startswith("_") and (hasattr(Program, name) or hasattr(Trace, name)):
            raise WorkbenchError(repr(self), self._parts[1].first_line if len(self) > 1 else None)
        raise AttributeError(name)


def load(
    source: object, *, name: str | None = None, opt: Path | str | None = None
) -> Program | Programs | Trace:
    """Loads a path, IR text, bytecode, an open file, an MLIR module, or what JAX or Triton made.

    Gives a `Program`; `Programs` for a file that holds several; a `Trace` for a log or directory
    of IR dumps. `name` is for messages. `opt` is your own `*-opt` tool, for your own dialects.
    """
    if isinstance(source, Program):
        return source
    path = None
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _names_a_file(source)):
        path = Path(os.path.expanduser(source))  # noqa: PTH111 - Path's refuses the name ~x.mlir
        if path.is_dir():
            from workbench.lowering.foreign.dump_log import read_tree

            return trace_of_stages(*read_tree(path, _converter_for(opt)))
        source, name = read_path(path), name or path.name
    name = name or "<string>"
    if hasattr(source, "read"):
        source = read_file(cast("IO[bytes]", source), name)
    return _load_text(_text_of(source, name, opt), name, opt, path and path.absolute())


def load_program(source: object, *, name: str | None = None) -> Program:
    """As `load`, for a source that must hold one program."""
    loaded = load(source, name=name)
    if isinstance(loaded, Trace):
        raise WorkbenchError("This is a log of a lowering, where one program is needed.")
    if isinstance(loaded, Programs):
        raise WorkbenchError(repr(loaded))
    return loaded


def examples() -> dict[str, str]:
    """The name of each example, with what it shows."""
    return {
        path.stem: path.read_text(encoding="utf-8").partition("\n")[0].lstrip("/ ")
        for path in sorted(_EXAMPLES.glob("*.mlir"))
    }


def example(name: str) -> Program:
    """One of the programs that `examples()` lists."""
    return load_program(example_text(name), name=f"{name}.mlir")


def example_text(name: str) -> str:
    """An example as it was written, with its comments and its names for values."""
    names = list(examples())
    if name not in names:
        advice = did_you_mean(str(name), names) or f" There are: {', '.join(names)}."
        raise WorkbenchError(f"There is no example named {name}.{advice}")
    return (_EXAMPLES / f"{name}.mlir").read_text(encoding="utf-8")


def upload() -> "Upload":
    """A button that loads a file from the browser's machine. Its `program` can be observed."""
    from workbench.views.stepper.upload import Upload

    return Upload(load)


def _names_a_file(text: str) -> bool:
    if "\n" in text or not text.strip() or "\0" in text:
        return False
    # Unlike Path.exists, this answers for text that is too long to be a name.
    exists = os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111
    return (
        exists
        or bool(re.search(r"\.(mlir(bc)?|ttg?ir)$", text))
        or not re.search(r'[{}%("]|^//', text)
    )


def _text_of(source: Any, name: str, opt: Path | str | None) -> str:
    if isinstance(source, str):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        check_size(len(source), name)
        data = decompressed(bytes(source), name)
        is_bytecode = data.startswith(BYTECODE_MAGIC)
        return _text_of_bytecode(data, name, opt) if is_bytecode else decoded(data)
    if "ttgir" in getattr(source, "asm", ()):  # a kernel that Triton has compiled
        return str(source.asm["ttgir"])
    if hasattr(source, "as_text"):
        return str(source.as_text())
    if hasattr(source, "operation"):
        return str(source.operation.get_asm())
    raise WorkbenchError(
        f"A {type(source).__name__} cannot be loaded. Give a path, IR text, bytecode, an MLIR "
        "module, a compiled Triton kernel, or jax.jit(f).lower(...)."
    )


def _text_of_bytecode(data: bytes, name: str, opt: Path | str | None) -> str:
    if opt:
        from workbench.lowering.foreign.tool import text_of_bytecode

        return text_of_bytecode(opt, data, name)
    is_stablehlo = re.search(rb"\0(stablehlo|vhlo|chlo)\0", data)
    try:
        return Snapshot(data, "jaxlib" if is_stablehlo else "upstream").text
    except WorkbenchError as error:
        advice = "If another compiler wrote it, give opt= the path of its *-opt tool."
        raise WorkbenchError(f"{name} is damaged or from a newer MLIR. {error}\n{advice}") from None


def _load_text(
    text: str, name: str, opt: Path | str | None, path: Path | None
) -> Program | Programs | Trace:
    check_size(len(text), name)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise WorkbenchError(f"{name}:{line}: this is binary data, not IR text or bytecode.", line)
    text = plain_spaces(text)
    if "IR Dump" in text:
        from workbench.lowering.foreign.dump_log import is_dump_log, read_log
        from workbench.lowering.foreign.saved_log import as_printed

        if is_dump_log(text := as_printed(text)):
            if triton.is_triton(text) and not opt:
                return _load_triton_log(text, name)
            return trace_of_stages(*read_log(text, name, _converter_for(opt)))
    parts = parts_of(text)
    if not parts:
        what = "holds only comments" if text.strip() else "is empty"
        raise WorkbenchError(f"{name}:1: there is no IR here: the input {what}.", 1)
    parse = partial(_program, name=name, source=text, opt=opt, path=path)
    return parse(parts[0]) if len(parts) == 1 else Programs(name, parts, parse)


def _load_triton_log(text: str, name: str) -> Trace | Programs:
    from workbench.lowering.foreign.triton import log as triton_log

    def read(part: Part) -> Trace:
        return trace_of_stages(*triton_log.read_compilation(part.in_place, name))

    parts = triton_log.compilations_in(text)
    if len(parts) == 1:
        return read(parts[0])
    kernels = listed([triton_log.kernel_of(part) for part in parts], 20)
    return Programs(name, parts, read, f"compilations ({kernels})")


def _converter_for(opt: Path | str | None) -> ToGeneric | None:
    """What gives the generic form of a log's stages."""
    from workbench.lowering.foreign.process import find_tool
    from workbench.lowering.foreign.tool import GenericPrinter

    return GenericPrinter(find_tool(opt)) if opt else None


def _program(
    part: Part, name: str, source: str, opt: Path | str | None, path: Path | None
) -> Program:
    if part.fence:  # its RUN line is not another fence's
        source = part.fence.in_place
    if opt:
        from workbench.lowering.foreign.tool import loaded_by

        return Program(replace(loaded_by(opt, part.in_place, name, source), path=path))
    if triton.is_triton(part.text):
        return Program(triton.load_stage(part.in_place, name))
    elided = "this constant's data was elided when the IR was printed, so it lowers but cannot run"
    warnings = tuple(
        Diagnostic("warning", elided, part.first_line + index)
        for index, line in enumerate(part.text.split("\n") if "__elided__" in part.text else ())
        if "dense_resource<__elided__>" in line.partition("//")[0]
    )
    snapshot, said = parse_part(part, name)
    return Program(Stage(snapshot, name, source, diagnostics=(*said, *warnings), path=path))
