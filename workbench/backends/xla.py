"""Runs StableHLO with XLA, on the CPU or the GPU, in the worker that holds jaxlib."""

from pathlib import Path
from typing import Any

import numpy as np

from workbench import limits
from workbench.backends.callouts import failed_checks, is_check
from workbench.backends.host import seconds_allowed
from workbench.backends.launcher.archive import write_bundle
from workbench.backends.launcher.cuda import NoDevice
from workbench.backends.launcher.stablehlo import NotCompiled, execute
from workbench.backends.nvptx import NoGpu
from workbench.backends.sizes import refuse_huge_values
from workbench.ir.bindings import ir, passmanager
from workbench.ir.diagnostics import position_of
from workbench.ir.model import Op
from workbench.ir.native.modules import opened
from workbench.ir.native.worker import Job, WorkerDied, WorkerTimeout
from workbench.ir.types import TensorType, element_of
from workbench.lowering.stage import Stage
from workbench.runs.convention import checked_arguments
from workbench.runs.entry import own_signature
from workbench.runs.request import RunRequest, Unsupported
from workbench.runs.result import Fault, Run
from workbench.runs.signatures import entry_of

_DONATIONS = ("tf.aliasing_output", "jax.buffer_donor")
_PRODUCTS = ("stablehlo.dot", "stablehlo.dot_general", "stablehlo.convolution")


def run_xla(stage: Stage, request: RunRequest, on: str) -> Run:
    """`facts` holds the device and how many fusions XLA made."""
    function, args = _entry_and_arguments(stage, request)
    checks = [op for op in function.children() if is_check(op)]
    run = Run(on, [], [np.array(arg)[()] for arg in args])
    try:
        text = _prepared(stage, function, args, returns_checked=True)
        # A worker that has held a GPU is ended, to give the GPU back.
        job = Job(execute, build="jaxlib", timeout=seconds_allowed(request), discard=on == "gpu")
        outcome = job(text, args, on)
    except NoDevice as error:
        advice = "To run it on another machine's GPU, use save_bundle."
        raise NoGpu(f'Cannot run on "gpu": {error} {advice}') from None
    except NotCompiled as error:
        said = str(error).partition("see current operation")[0].strip()[:2000]
        raise Unsupported(f"XLA cannot compile this: {said}", position_of(said)[0]) from None
    except WorkerDied as death:
        kind = "timeout" if isinstance(death, WorkerTimeout) else "crash"
        advice = " If the program does end, pass a larger timeout=." * (kind == "timeout")
        run.faults.append(Fault(kind, f"XLA {death.message}.{advice}", function.line))
        return run
    run.faults += [Fault(*fault) for fault in outcome["faults"]]
    count = len(own_signature(function).results)
    results, checked = outcome["results"][:count], outcome["results"][count:]
    run.faults += failed_checks(checks, checked)
    run.results, run.facts = list(map(np.asarray, results)), outcome["facts"]
    run.compile_seconds, run.run_seconds = outcome["compile_seconds"], outcome["run_seconds"]
    return run


def save_bundle(stage: Stage, request: RunRequest, path: Path) -> None:
    """Writes a GPU run that `python BUNDLE` makes wherever JAX has a GPU."""
    function, args = _entry_and_arguments(stage, request)
    text = _prepared(stage, function, args, returns_checked=False)
    write_bundle(path, "stablehlo", {"text": text, "args": list(map(np.asarray, args))})


def _entry_and_arguments(stage: Stage, request: RunRequest) -> tuple[Op, list[Any]]:
    function = entry_of(stage, request.entry)
    signature = own_signature(function)
    for type_ in (*signature.inputs, *signature.results):
        if not isinstance(type_, TensorType):
            message = f"line {function.line}: XLA takes and returns only tensors, not {type_}."
            raise Unsupported(message, function.line)
    for op in stage.snapshot.module.walk():
        refuse_huge_values(op)
        target = op.attributes.get("call_target_name", "")
        if target in request.externals or "_python_" in target:
            message = f"line {op.line}: only the interpreter can call Python for @{target}."
            raise Unsupported(message, op.line)
    return function, checked_arguments(function, signature, request.args)


def _prepared(stage: Stage, function: Op, args: list[Any], returns_checked: bool) -> str:
    declared = own_signature(function).inputs
    types = [
        f"tensor<{''.join(f'{size}x' for size in np.shape(arg))}{element_of(type_)}>"
        for arg, type_ in zip(args, declared, strict=True)
    ]
    refined = types if types != list(map(str, declared)) else []
    checks = [index for index, op in enumerate(function.children()) if is_check(op)]
    job = Job(_as_xla_takes_it, build="jaxlib", timeout=limits.PASS_SECONDS)
    return job(stage.snapshot.text, str(function.symbol), refined, checks, returns_checked)


def _as_xla_takes_it(
    text: str, entry: str, types: list[str], checks: list[int], returns_checked: bool
) -> str:
    """In the worker: the entry becomes `@main`, with static shapes and no donated argument.

    XLA has no `check.*` calls, so they go, and what they compare may be returned instead.
    """
    with opened(text) as module:
        symbols = ir.SymbolTable(module)
        if entry not in symbols:
            raise Unsupported(f"XLA cannot run @{entry}, which lies in a nested module.")
        function = symbols[entry].operation
        if entry != "main":
            if "main" in symbols:
                _rename(module, symbols["main"].operation, "workbench.other.main")
            _rename(module, function, "main")
        for other in module.regions[0].blocks[0]:
            if other.operation.name == "func.func":
                visibility = "public" if other.operation == function else "private"
                other.attributes["sym_visibility"] = ir.StringAttr.get(visibility)
        if "arg_attrs" in function.attributes:
            kept = [
                ir.DictAttr.get({a.name: a.attr for a in each if a.name not in _DONATIONS})
                for each in function.attributes["arg_attrs"]
            ]
            function.attributes["arg_attrs"] = ir.ArrayAttr.get(kept)
        _take_out_checks(function, checks, returns_checked)
        module.walk(_in_full_precision)
        passes = ["symbol-dce"]
        if types:
            listed = ",".join(types)
            passes += [f"stablehlo-refine-arguments{{types='{listed}'}}", "stablehlo-refine-shapes"]
            passes += [
                "func.func(stablehlo-canonicalize-dynamism,stablehlo-check-shape-assertions)"
            ]
        try:
            passmanager.PassManager.parse(f"builtin.module({','.join(passes)})").run(module)
        except ir.MLIRError as error:
            raise Unsupported(
                f"XLA needs static shapes, and they cannot be found: {error}"
            ) from None
        return str(module.get_asm(enable_debug_info=True))


def _in_full_precision(op: Any) -> Any:
    """Left to choose, XLA on a GPU multiplies f32 matrices in tf32, with 10 bits of mantissa."""
    if op.name in _PRODUCTS and "algorithm" not in op.attributes:
        highest = "#stablehlo<precision HIGHEST>"
        op.attributes["precision_config"] = ir.Attribute.parse(f"[{highest}, {highest}]")
    return ir.WalkResult.ADVANCE


def _rename(module: Any, function: Any, name: str) -> None:
    ir.SymbolTable.replace_all_symbol_uses(function.attributes["sym_name"].value, name, module)
    ir.SymbolTable.set_symbol_name(function, name)


def _take_out_checks(function: Any, checks: list[int], returns_checked: bool) -> None:
    ops = list(function.regions[0].blocks[0])
    compared = [value for index in checks for value in ops[index].operands]
    for index in checks:
        ops[index].erase()
    if compared and returns_checked:
        returned = [*ops[-1].operands, *compared]
        ir.Operation.create("func.return", operands=returned, ip=ir.InsertionPoint(ops[-1]))
        ops[-1].erase()
        inputs = function.attributes["function_type"].value.inputs
        signature = ir.FunctionType.get(inputs, [value.type for value in returned])
        function.attributes["function_type"] = ir.TypeAttr.get(signature)
        if "res_attrs" in function.attributes:
            del function.attributes["res_attrs"]
