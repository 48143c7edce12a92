"""Checks parsed steps against the passes that exist, nests them, and unfolds named pipelines."""

import dataclasses
import re
import typing
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import lru_cache
from typing import Any

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.bindings import Build, bare_context, current_build, ir, passmanager
from workbench.ir.native.worker import Job, WorkerDied
from workbench.ir.native.worker_main import captured_output
from workbench.ir.releases import NEWER_PASSES
from workbench.ir.syntax import split_outside_brackets
from workbench.lowering import sandbox
from workbench.lowering.catalog import catalog
from workbench.lowering.nesting import nesting_asked_for, probe_module, probe_pipeline
from workbench.lowering.pipeline import parse_pipeline, without_options
from workbench.lowering.step import Step
from workbench.passes.base import Pass, own_pass
from workbench.wording import did_you_mean

_JAXLIB_PASS = re.compile(r"stablehlo|chlo|vhlo|mhlo")
_BOOLEANS = {"true": True, "1": True, "": True, "false": False, "0": False}


def resolve(step: Step, build: Build) -> list[Step]:
    """The step as it will run on a program of that build; a named pipeline gives several."""
    return [step] if step.python or step.scripts else list(_resolve_by_name(step, build))


@lru_cache(maxsize=1024)
def _resolve_by_name(step: Step, build: Build) -> Sequence[Step]:
    if own := own_pass(step.name):
        return [replace(step, python=_configured(own, step), builds=(own.build,))]
    if found := _ask("upstream", step):
        if build == "jaxlib" and _ask("jaxlib", replace(step, options="")):
            return [replace(each, builds=("upstream", "jaxlib")) for each in found]
        return found
    if (build == "jaxlib" or _JAXLIB_PASS.match(step.name)) and (found := _ask("jaxlib", step)):
        return found
    raise _no_such_pass(step.name)


def _no_such_pass(name: str) -> WorkbenchError:
    """Only a slip of the finger earns a suggestion. A name that is merely alike is another pass."""
    own_tool = "give opt= the path of your own *-opt tool"
    if name in NEWER_PASSES:
        return WorkbenchError(f"{name} is newer than MLIR 22. To run it, {own_tool}.")
    advice = did_you_mean(name, [known for known in catalog() if _is_slip(name, known)])
    return WorkbenchError(
        f"There is no pass named {name}.{advice} If it is from a newer MLIR than 22 or from "
        f"another compiler, {own_tool}."
    )


def _is_slip(written: str, known: str) -> bool:
    """A few letters are wrong, or the start of the name is left off."""
    edits = SequenceMatcher(None, written.lower().replace("_", "-"), known).get_opcodes()
    wrong = sum(max(b - a, d - c) for edit, a, b, c, d in edits if edit != "equal")
    return wrong <= (2 if len(known) < 8 else 3) or known == f"convert-{written}"


def _no_such_option(step: Step, option: str) -> WorkbenchError:
    known = catalog()[step.name].options if step.name in catalog() else {}
    advice = did_you_mean(option, known) + (f" It takes {', '.join(known)}." if known else "")
    return WorkbenchError(f"{step.name} has no option {option}.{advice}")


def _ask(build: Build, step: Step) -> list[Step]:
    try:
        return Job(_nest_and_unfold, build=build, timeout=limits.PASS_SECONDS)(step)
    except WorkerDied as death:
        raise WorkbenchError(f"Setting up {step.nested}, MLIR {death.message}") from None


def _nest_and_unfold(step: Step) -> list[Step]:
    """In the worker. Empty if this build has no such pass."""
    with bare_context():
        try:
            with captured_output() as complaint:  # of a value that an option cannot take
                manager = passmanager.PassManager.parse(f"builtin.module({step.nested})")
            _check_nesting(step)
        except (ValueError, ir.MLIRError) as error:
            if "does not refer to a registered pass" in str(error):
                return []
            if option := re.search(r"no such option (\S+)", str(error)):
                raise _no_such_option(step, option[1]) from None
            if nested := nesting_asked_for(step, str(error)):
                return _nest_and_unfold(nested)
            if "restricted to 'builtin.module'" in str(error) and step.anchors:
                raise WorkbenchError(
                    f"{step.name} runs on a whole module; take it out of {step.anchors[-1]}(...)."
                ) from None
            reason = complaint.getvalue().strip(": \n") or str(error).strip()
            raise WorkbenchError(f"{step.nested} cannot be used: {reason}") from None
        unfolded = parse_pipeline(str(manager))
        if [each.name for each in unfolded] == [step.name]:
            return [replace(step, builds=(current_build(),))]
        return [replace(_without_defaults(each), builds=(current_build(),)) for each in unfolded]


def _check_nesting(step: Step) -> None:
    """That a pass needs some kind of function shows only when the pipeline starts."""
    try:
        with captured_output():
            module = ir.Module.parse(probe_module(step)).operation
            sandbox.run_passes(module, probe_pipeline(step), verifies=False, is_confined=True)
    except ir.MLIRError as error:
        if "unable to schedule" in str(error):
            raise


def _without_defaults(step: Step) -> Step:
    bare = passmanager.PassManager.parse(f"builtin.module({replace(step, options='').nested})")
    return without_options(step, parse_pipeline(str(bare))[0].options)


def _configured(own: type[Pass], step: Step) -> Pass:
    types = typing.get_type_hints(own)
    fields = {field.name.replace("_", "-"): field for field in dataclasses.fields(own)}
    values = {}
    for option in split_outside_brackets(step.options, " "):
        name, _, text = option.partition("=")
        if name not in fields:
            raise _no_such_option(step, name)
        try:
            values[fields[name].name] = _option_value(types[fields[name].name], text)
        except (ValueError, KeyError):
            meaning = fields[name].metadata.get("help", "")
            raise WorkbenchError(f"{step.name}: {name} cannot be `{text}`. {meaning}") from None
    for name, field in fields.items():
        if field.name not in values and field.default is dataclasses.MISSING:
            raise WorkbenchError(f"{step.name} needs the option {name}.")
    return own(**values)


def _option_value(kind: Any, text: str) -> Any:
    text = text.strip("\"'")
    if typing.get_origin(kind) is tuple:
        parts = split_outside_brackets(text.strip("{}[]"))
        return tuple(_option_value(typing.get_args(kind)[0], part) for part in parts)
    if type(None) in typing.get_args(kind):
        return _option_value(typing.get_args(kind)[0], text)
    return _BOOLEANS[text.lower()] if kind is bool else kind(text)
