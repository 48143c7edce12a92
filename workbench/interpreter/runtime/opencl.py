"""The OpenCL built-ins that Intel's lowering calls, under their mangled names."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from workbench.interpreter.dialects.gpu.ops import ID_OPS
from workbench.interpreter.dialects.gpu.subgroups import shuffled, source_lane
from workbench.interpreter.engine import kernels
from workbench.interpreter.engine.definitions import runner_function
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import propagate_undefined
from workbench.interpreter.numeric.values import widen

_IDS = {
    "get_group_id": "gpu.block_id",
    "get_local_id": "gpu.thread_id",
    "get_global_id": "gpu.global_id",
    "get_num_groups": "gpu.grid_dim",
    "get_local_size": "gpu.block_dim",
    "get_sub_group_id": "gpu.subgroup_id",
    "get_sub_group_local_id": "gpu.lane_id",
    "get_num_sub_groups": "gpu.num_subgroups",
    "get_sub_group_size": "gpu.subgroup_size",
}
_NATIVE_MATH: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("cos", "sin", "tan", "sqrt", "divide")},
    **{name: getattr(np, name) for name in ("exp", "exp2", "log", "log2", "log10")},
    "powr": np.power,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}
_FLOAT_CODES = [
    f"{vector}{scalar}"
    for vector, scalar in product(["", *(f"Dv{n}_" for n in (2, 3, 4, 8, 16))], ["Dh", "f", "d"])
]


def _id(name: str, op: Site, axis: Any = 0) -> Any:
    return np.asarray(ID_OPS[name](kernels.threads_of(op), int(axis))).astype(op.dtype)[()]


def _native(function: Callable[..., Any], op: Site, *arguments: Any) -> Any:
    return propagate_undefined(lambda *xs: function(*map(widen, xs)).astype(op.dtype), *arguments)


def _shuffle(mode: str, op: Site, value: Any, offset: Any) -> Any:
    return shuffled(op, value, source_lane(op, mode, op.defined(offset)), np.True_)


def _supply(name: str, parameters: list[str], function: Callable[..., Any]) -> None:
    runner_function(*(f"_Z{len(name)}{name}{codes}" for codes in parameters))(function)


_supply("barrier", ["j"], lambda op, _: kernels.run_barrier(op))
for _mode in ("xor", "up", "down", "idx"):
    _name = f"sub_group_shuffle_{_mode}".removesuffix("_idx")
    _supply(_name, [f"{code}j" for code in (*"csilfd", "Dh")], partial(_shuffle, _mode))
for _name, _op in _IDS.items():
    _supply(_name, ["", "j", "v"], partial(_id, _op))
for _name, _function in _NATIVE_MATH.items():
    _codes = [code * getattr(_function, "nin", 1) for code in _FLOAT_CODES]
    _supply(f"__spirv_ocl_native_{_name}", _codes, partial(_native, _function))
