"""The worker's side: Triton's own parser, printer and passes."""

import os
import re
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from workbench.errors import WorkbenchError
from workbench.ir.native.worker_main import captured_output, tell

Target = tuple[str, int | str, int]
"""The back end, the architecture, and how many lanes a warp has."""

_CONVERSION_TO_LLVM = "add_to_llvmir"
_ERROR = re.compile(r':(\d+):\d+"?\)?: error: (.*)')


@dataclass(frozen=True)
class TritonPass:
    """One pass with its options. As a message, it says that the pass has started."""

    name: str
    adder: str
    """The function of the bindings that adds it to a pass manager."""
    options: tuple[object, ...]


@dataclass(frozen=True)
class Printed:
    """The module after the pass that started last, or before any."""

    text: str


@cache
def _triton(module: str) -> Any:
    os.environ.pop("TRITON_INTERPRET", None)
    return import_module(f"triton.{module}")


def _new_context() -> Any:
    native = _triton("_C.libtriton")
    context = native.ir.context()
    for dialects in (native.ir, native.nvidia, native.amd):
        dialects.load_dialects(context)
    return context


def _parse(text: str, context: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "stage.mlir")).write_text(text, encoding="utf-8")
        with captured_output() as said, suppress(RuntimeError):
            return _triton("_C.libtriton").ir.parse_mlir_module(str(path), context)
    line, message = error.groups() if (error := _ERROR.search(said.getvalue())) else (None, "")
    raise WorkbenchError(f"Triton cannot read this IR: {message}", int(line) if line else None)


def print_generic(text: str) -> str:
    """Parses and verifies IR in Triton's syntax, and prints it in generic form with locations."""
    module = _parse(text, context := _new_context())
    # The bindings have no flag for generic form, but MLIR prints an invalid module so.
    module.set_attr("Invalid", _triton("_C.libtriton").ir.builder(context).get_unit_attr())
    with captured_output():
        return re.sub(r"(?m)^(\}\) \{)Invalid(, )?", r"\1", module.str())


def compile_kernel(shipped: bytes, options: Mapping[str, object], target: Target) -> None:
    """Compiles a kernel for its arguments as a launch would, up to the conversion to LLVM.

    Tells the caller the paths of the arguments that stay arguments, and then each pass and stage.
    """
    compiler, jit = _triton("compiler.compiler"), _triton("runtime.jit")
    kernel, arguments = cloudpickle.loads(shipped)
    with _explaining_errors():
        backend, context = _make_backend(target), _new_context()
        bind = jit.create_function_from_signature(kernel.signature, kernel.params, backend)
        given = {"debug": bool(kernel.debug), **options}
        settings, signature, *more = kernel._pack_args(backend, given, *bind(**arguments))
        tell(jit.find_paths_if(list(signature.values()), lambda _, kind: kind != "constexpr"))
        make_source = compiler.ASTSource
        if kernel.is_gluon():
            make_source = _triton("experimental.gluon._runtime").GluonASTSource
        source = make_source(kernel, signature, *more)
        functions = backend.get_codegen_implementation(settings), backend.get_module_map()
        module = source.make_ir(backend.target, settings, *functions, context)
        tell(Printed(module.str()))
        _walk_pipeline(backend, settings, source.language, module, lambda _, p: _run(module, p))


def list_passes(options: Mapping[str, object], target: Target) -> dict[str, list[TritonPass]]:
    """The passes before the conversion to LLVM, by the phase that they are in."""
    phases: dict[str, list[TritonPass]] = defaultdict(list)
    with _explaining_errors():
        backend, language = _make_backend(target), _triton("backends.compiler").Language.TRITON
        empty = _parse("tt.func @empty() { tt.return }", context := _new_context())
        empty.context = context
        settings = backend.parse_options(dict(options))
        _walk_pipeline(backend, settings, language, empty, lambda at, p: phases[at].append(p))
    return phases


def run_passes(text: str, passes: Sequence[TritonPass]) -> None:
    """Tells the caller each pass and stage."""
    module = _parse(text, context := _new_context())
    module.context = context
    with _explaining_errors():
        for each in passes:
            _run(module, each)


def _make_backend(target: Target) -> Any:
    compiler = _triton("compiler.compiler")
    backend = compiler.make_backend(compiler.GPUTarget(*target))
    type(backend)._torch_available = False  # or AMD's takes seconds to import it
    return backend


@contextmanager
def _explaining_errors() -> Iterator[None]:
    """Triton's errors nest by the calls in the kernel, and a pass reports on standard error."""
    try:
        with warnings.catch_warnings(action="ignore"), captured_output() as output:
            yield
    except Exception as raised:
        error: BaseException = raised
        said = [match[2] for match in _ERROR.finditer(output.getvalue())]
        while not said and error.__cause__ and not getattr(error, "error_message", None):
            error = error.__cause__
        raise WorkbenchError(said[0] if said else str(error) or type(error).__name__) from None


def _manager_with(adder: str, options: Sequence[object], context: Any) -> Any:
    manager = _triton("_C.libtriton").ir.pass_manager(context)
    _intercept_adders()[adder](manager, *options)
    return manager


def _run(module: Any, each: TritonPass) -> None:
    tell(each)
    _manager_with(each.adder, each.options, module.context).run(module, each.name)
    tell(Printed(module.str()))


class _ReachedLlvm(Exception):
    pass


_on_add: ContextVar[Callable[[str, tuple[object, ...]], None]] = ContextVar("on_add")


def _walk_pipeline(
    backend: Any,
    settings: Any,
    language: Any,
    module: Any,
    on_pass: Callable[[str, TritonPass], None],
) -> None:
    """Has the back end build its pipeline, but hands each pass to `on_pass`, with its phase.

    A log would not do: passes that run other passes inside them are hard to tell apart in it.
    """

    def add(phase: str, adder: str, options: tuple[object, ...]) -> None:
        if adder.endswith(_CONVERSION_TO_LLVM):
            raise _ReachedLlvm
        pipeline = _manager_with(adder, options, module.context).get_pipeline_str()
        name = re.findall(r"[\w.-]+", re.sub(r"\{.*", "", pipeline))[-1]
        on_pass(phase, TritonPass(name, adder, options))

    phases: dict[str, Callable[[Any, Any], Any]] = {}
    backend.add_stages(phases, settings, language)
    _intercept_adders()
    with suppress(_ReachedLlvm):
        for phase, build_and_run in phases.items():
            _on_add.set(partial(add, phase))
            build_and_run(module, {})


@cache
def _intercept_adders() -> dict[str, Callable[..., None]]:
    """Each pass is added by a native function `add_*`. Gives those, and redirects their names."""
    native, adders = _triton("_C.libtriton"), {}

    def intercept(adder: str, manager: object, *options: object) -> None:
        _on_add.get()(adder, options)

    for root in (native.passes, native.nvidia.passes, native.amd.passes):
        for group in (each for each in vars(root).values() if isinstance(each, ModuleType)):
            for name in [name for name in vars(group) if name.startswith("add_")]:
                adders[adder := f"{group.__name__}.{name}"] = getattr(group, name)
                setattr(group, name, partial(intercept, adder))
    return adders
