"""The worker's side: Triton's own parser, printer and passes."""

import os
import re
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from workbench.errors import WorkbenchError
from workbench.ir.native.worker_main import captured_output, tell

_CONVERSION_TO_LLVM = "add_to_llvmir"
_ERROR = re.compile(r':(\d+):\d+"?\)?: error: (.*)')


@dataclass(frozen=True)
class PassStarted:
    name: str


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


def print_generic(text: str) -> str:
    """Parses and verifies IR in Triton's syntax, and prints it in generic form with locations."""
    ir, context = _triton("_C.libtriton").ir, _new_context()
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "stage.mlir")).write_text(text, encoding="utf-8")
        with captured_output() as said, suppress(RuntimeError):
            module = ir.parse_mlir_module(str(path), context)
            # The bindings have no flag for generic form, but MLIR prints an invalid module so.
            module.set_attr("invalid", ir.builder(context).get_unit_attr())
            return str(module.str())
    line, message = error.groups() if (error := _ERROR.search(said.getvalue())) else (None, "")
    raise WorkbenchError(f"Triton cannot read this IR: {message}", int(line) if line else None)


def compile_kernel(
    shipped: bytes, options: Mapping[str, object], target: tuple[str, int | str, int]
) -> None:
    """Compiles a kernel for its arguments as a launch would, up to the conversion to LLVM.

    Tells the caller the paths of the arguments that stay arguments, and then each pass and stage.
    """
    compiler, jit = _triton("compiler.compiler"), _triton("runtime.jit")
    kernel, arguments = cloudpickle.loads(shipped)
    try:
        with warnings.catch_warnings(action="ignore"), captured_output() as said:
            backend = compiler.make_backend(compiler.GPUTarget(*target))
            type(backend)._torch_available = False  # or AMD's takes seconds to import it
            bind = jit.create_function_from_signature(kernel.signature, kernel.params, backend)
            given = {"debug": bool(kernel.debug), **options}
            settings, signature, *more = kernel._pack_args(backend, given, *bind(**arguments))
            tell(jit.find_paths_if(list(signature.values()), lambda _, kind: kind != "constexpr"))
            source = compiler.ASTSource
            if kernel.is_gluon():
                source = _triton("experimental.gluon._runtime").GluonASTSource
            _run_stages(source(kernel, signature, *more), backend, settings)
    except Exception as error:
        raise WorkbenchError(_describe(error, said.getvalue())) from None


def _describe(error: BaseException, output: str) -> str:
    """Triton's errors nest by the calls in the kernel, and a pass reports on standard error."""
    said = [match[2] for match in _ERROR.finditer(output)]
    while not said and error.__cause__ and not getattr(error, "error_message", None):
        error = error.__cause__
    return said[0] if said else str(error) or type(error).__name__


def _run_stages(source: Any, backend: Any, settings: Any) -> None:
    native, context = _triton("_C.libtriton"), _new_context()
    functions = backend.get_codegen_implementation(settings), backend.get_module_map()
    module = source.make_ir(backend.target, settings, *functions, context)
    tell(Printed(module.str()))
    stages: dict[str, Callable[[Any, Any], Any]] = {}
    backend.add_stages(stages, settings, source.language)
    _intercept_passes()
    make_manager = native.ir.pass_manager
    native.ir.pass_manager = lambda _: _StepwiseManager(module, make_manager)
    try:
        with suppress(_ReachedLlvm):
            for stage in stages.values():
                stage(module, {})
    finally:
        native.ir.pass_manager = make_manager


class _ReachedLlvm(Exception):
    pass


@dataclass
class _StepwiseManager:
    """Stands in for a pass manager, and runs each pass as soon as it is added.

    A log would not do: passes that run other passes inside them are hard to tell apart in it.
    """

    module: Any
    make_manager: Callable[[Any], Any]

    def add(self, add_pass: Callable[..., None], options: Sequence[object]) -> None:
        manager = self.make_manager(self.module.context)
        add_pass(manager, *options)
        names = re.findall(r"[\w.-]+", re.sub(r"\{.*", "", manager.get_pipeline_str()))
        tell(PassStarted(names[-1]))
        manager.run(self.module, names[-1])
        tell(Printed(self.module.str()))

    def enable_debug(self) -> bool:
        return False

    def run(self, *_: object) -> None:
        """Its passes have run already."""


@cache
def _intercept_passes() -> None:
    """Each pass is added by a native function `add_*`, which takes only a real pass manager."""
    native = _triton("_C.libtriton")
    for root in (native.passes, native.nvidia.passes, native.amd.passes):
        for group in (each for each in vars(root).values() if isinstance(each, ModuleType)):
            for name in [name for name in vars(group) if name.startswith("add_")]:
                setattr(group, name, _intercepted(name, getattr(group, name)))


def _intercepted(name: str, add_pass: Callable[..., None]) -> Callable[..., None]:
    @wraps(add_pass)
    def add(manager: object, *options: object) -> None:
        if not isinstance(manager, _StepwiseManager):
            add_pass(manager, *options)
        elif name == _CONVERSION_TO_LLVM:
            raise _ReachedLlvm
        else:
            manager.add(add_pass, options)

    return add
