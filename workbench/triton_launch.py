"""`triton`: from a Triton kernel and its arguments to the trace of its compilation."""

import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.ir.arrays import as_array, memory_behind
from workbench.lowering.foreign.triton.compiling import Compilation
from workbench.lowering.foreign.triton.passes import DEFAULT_TARGET
from workbench.lowering.foreign.triton.shipping import as_jit_function
from workbench.lowering.foreign.triton.stages import require_triton
from workbench.program import trace_of_stages
from workbench.runs.call import KernelCall
from workbench.runs.launch import checked_grid
from workbench.trace import Trace

Grid = int | Sequence[int]


@dataclass(frozen=True)
class _DeviceArray:
    """What Triton's launcher asks of a tensor. Every buffer of a run is aligned."""

    dtype: str
    nbytes: int

    def data_ptr(self) -> int:
        return 0

    def ptr_range(self) -> int:
        return self.nbytes


def triton(
    kernel: object,
    /,
    *args: object,
    grid: Grid | Callable[[Mapping[str, Any]], Grid] = 1,
    target: str = DEFAULT_TARGET,
    **keywords: object,
) -> Trace:
    """Compiles `kernel[grid](*args, **keywords)` with no GPU, up to the conversion to LLVM.

    Gives a stage for each of Triton's passes, ready to run on these arguments. Arrays are NumPy's
    or torch's. `target` is like `"cuda:80"`, `"cuda:90"` or `"hip:gfx942"`.
    """
    require_triton()
    function, keywords = _unwrap(kernel, args, keywords)
    own = {name: keywords.pop(name) for name in function.arg_names if name in keywords}
    try:
        bound = function.signature.bind(*args, **own)
    except TypeError as error:
        raise WorkbenchError(f"Cannot call {function.__name__}: {error}.") from None
    bound.apply_defaults()
    values = list(bound.arguments.values())
    sizes = checked_grid(grid(bound.arguments) if callable(grid) else grid)
    compilation = Compilation(function.__name__)
    stand_ins = {name: _stand_in(value) for name, value in bound.arguments.items()}
    compilation.run(function, stand_ins, keywords, target)
    kept = [reduce(operator.getitem, path, values) for path in compilation.kept]
    passed = {path[0] for path in compilation.kept}
    constants = {at: value for at, value in enumerate(args) if at not in passed}
    copies: dict[Hashable, object] = {}
    given = tuple(part for each in kept for part in _passed_for(each, copies))
    compilation.stages[0].inherited[KernelCall] = KernelCall(given, sizes, constants)
    return trace_of_stages(compilation.stages, compilation.failure)


def _unwrap(
    kernel: Any, args: Sequence[object], keywords: dict[str, object]
) -> tuple[Any, dict[str, object]]:
    """The kernel inside `@triton.autotune` and `@triton.heuristics`, and the keywords they add.

    Nothing can be timed here, so the first configuration fills in what the caller left open.
    """
    while not hasattr(kernel := as_jit_function(kernel), "is_gluon"):
        if hasattr(kernel, "configs"):
            keywords = kernel.configs[0].all_kwargs() | keywords
        elif hasattr(kernel, "values") and hasattr(kernel, "fn"):
            for name, heuristic in kernel.values.items():
                named = dict(zip(kernel.arg_names, args, strict=False)) | keywords
                keywords = {name: heuristic(named)} | keywords
        else:
            raise WorkbenchError(f"A {type(kernel).__name__} is not a @triton.jit function.")
        kernel = kernel.fn
    return kernel, dict(keywords)


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) or hasattr(value, "data_ptr")


def _stand_in(value: Any) -> object:
    """The argument as the compiler sees it, without any array's contents."""
    if isinstance(value, np.generic):
        return value.item()
    if _is_array(value):
        array = as_array(value)
        return _DeviceArray(array.dtype.name, array.nbytes)
    if isinstance(value, tuple):
        return getattr(type(value), "_make", tuple)(map(_stand_in, value))
    if hasattr(value, "block_shape"):
        value = copy(value)
        value.base = _stand_in(value.base)
    return value


def _passed_for(value: Any, copies: dict[Hashable, object]) -> Iterator[object]:
    """What the IR takes for one argument. A tensor descriptor is passed in parts.

    Arrays are copied, and memory that is passed twice only once.
    """
    if hasattr(value, "block_shape"):
        extent = (*value.shape, *value.strides)
        for part in (value.base, *extent, value.padding == "nan", value.round_f32_to_tf32, *extent):
            yield from _passed_for(part, copies)
    elif _is_array(value):
        memory = memory_behind(as_array(value))
        if (key := (memory.ctypes.data, memory.size, memory.dtype)) not in copies:
            copies[key] = memory.copy()
        yield copies[key]
    else:
        yield np.asarray(value)[()]
