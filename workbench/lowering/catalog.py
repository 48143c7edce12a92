"""Every pass that can go by name, with its description and options."""

import dataclasses
import re
import subprocess
from dataclasses import dataclass, field
from functools import cache

from workbench.ir.bindings import installed_file
from workbench.passes.base import own_passes

_ENTRY = re.compile(r"( +)--?([\w-]+)(\S*(?: <\S+>)?) +- +(.*)")


@dataclass(frozen=True)
class PassInfo:
    name: str
    description: str
    options: dict[str, str] = field(default_factory=dict)
    """Each option's description, by its name."""
    is_pipeline: bool = False


def catalog() -> dict[str, PassInfo]:
    own = {
        name: PassInfo(
            name,
            (found.__doc__ or "").strip().partition("\n")[0],
            {
                option.name.replace("_", "-"): option.metadata.get("help", "")
                for option in dataclasses.fields(found)
            },
        )
        for name, found in own_passes().items()
    }
    return own | upstream_passes()


def upstream_passes() -> dict[str, PassInfo]:
    return _read_help()[0]


def tool_flags() -> dict[str, bool]:
    """The flags of `mlir-opt` that are not passes, and whether each takes a value."""
    return _read_help()[1]


@cache
def _read_help() -> tuple[dict[str, PassInfo], dict[str, bool]]:
    command = [str(installed_file("mlir", "bin/mlir-opt")), "--help-hidden"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    passes: dict[str, PassInfo] = {}
    flags: dict[str, bool] = {}
    options: dict[str, str] = {}
    in_pipelines = False
    for line in text.splitlines():
        in_pipelines |= line.strip() == "Pass Pipelines:"
        if not (entry := _ENTRY.match(line)):
            continue
        indent, name, value, description = entry.groups()
        if len(indent) == 2:
            flags[name] = bool(value)
        elif len(indent) == 6:
            options = {}
            passes[name] = PassInfo(name, description, options, in_pipelines)
        elif len(indent) == 8:
            options[name] = description
    return passes, flags
