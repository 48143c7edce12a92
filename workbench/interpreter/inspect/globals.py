"""What a run leaves in its module's global variables."""

from typing import Any

import numpy as np

from workbench.interpreter.dialects.llvm.layout import layout_of
from workbench.interpreter.dialects.memref.ops import Globals
from workbench.interpreter.engine.machine import Machine
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric.values import split
from workbench.ir.attributes import Elements
from workbench.ir.model import Op
from workbench.runs.result import Run


def note_globals(run: Run, machine: Machine) -> None:
    """Fills in `run.globals`. One that the run never used holds its initial value."""
    used = machine.state(Globals)
    for variable in {*used, *machine.stage.snapshot.module.children()}:
        if not variable.name.endswith(".global") or "constant" in variable.attributes:
            continue
        name = f"@{variable.symbol}"
        initial = variable.attributes.get("initial_value", variable.attributes.get("value"))
        if variable in used and "ptr" not in str(variable.attributes.get("global_type")):
            run.globals[name], undefined = _contents(variable, used[variable], machine)
            if undefined is not None:
                run.undefined["global", name] = undefined
        elif isinstance(initial, Elements) and initial.values is not None:
            run.globals[name] = initial.array()
        elif isinstance(initial, int | float):
            dtype = layout_of(variable.attributes["global_type"]).dtype
            run.globals[name] = np.array([initial]).astype(dtype)
    run.globals = dict(sorted(run.globals.items()))


def _contents(variable: Op, memref: MemRef, machine: Machine) -> tuple[Any, Any]:
    if type_ := variable.attributes.get("global_type"):
        layout = layout_of(type_)
        count = layout.size // layout.dtype.itemsize
        memref = MemRef(memref.address, 0, (count,), (1,), layout.dtype)
    data, undefined = split(Site(variable, machine).load(memref.whole()))
    return np.array(data), None if undefined is None else np.array(undefined)
