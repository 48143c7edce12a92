"""Checks parsed steps against the passes that exist, nests them, and unfolds named pipelines."""

import dataclasses
import re
import typing
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.bindings import Build, bare_context, current_build, passmanager
from workbench.ir.native.worker import Job, WorkerDied
from workbench.ir.native.worker_main import captured_output
from workbench.ir.syntax import split_outside_brackets
from workbench.lowering.catalog import catalog
from workbench.lowering.pipeline import parse_pipeline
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
    advice = did_you_mean(step.name, catalog())
    raise WorkbenchError(f"There is no pass named {step.name}.{advice}")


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
        except ValueError as error:
            if "does not refer to a registered pass" in str(error):
                return []
            if option := re.search(r"no such option (\S+)", str(error)):
                raise _no_such_option(step, option[1]) from None
            needed = re.search(r"restricted to '([\w.]+)'", str(error))
            if not needed or needed[1] in step.anchors:
                reason = complaint.getvalue().strip(": \n") or str(error).strip()
                raise WorkbenchError(f"{step.nested} cannot be used: {reason}") from None
            if needed[1] == "builtin.module":
                raise WorkbenchError(
                    f"{step.name} runs on a whole module; take it out of {step.anchors[-1]}(...)."
                ) from None
            return _nest_and_unfold(replace(step, anchors=(*step.anchors, needed[1])))
        unfolded = parse_pipeline(str(manager))
        if [each.name for each in unfolded] == [step.name]:
            return [replace(step, builds=(current_build(),))]
        return [replace(_without_defaults(each), builds=(current_build(),)) for each in unfolded]


def _without_defaults(step: Step) -> Step:
    bare = passmanager.PassManager.parse(f"builtin.module({replace(step, options='').nested})")
    defaults = split_outside_brackets(parse_pipeline(str(bare))[0].options, " ")
    given = split_outside_brackets(step.options, " ")
    return replace(step, options=" ".join(option for option in given if option not in defaults))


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
