"""Pickles a `@triton.jit` function for the worker, also one that a notebook's cell defined."""

import ast
import io
import sys
import threading
from typing import Any

import cloudpickle

_LOCAL_STATE = ("_hash_lock", "device_caches", "used_global_vals", "pre_run_hooks", "kernel")


def ship(value: object) -> bytes:
    """`value` as a pickle. It may hold kernels, and the functions that they call."""
    shipped = io.BytesIO()
    _KernelPickler(shipped).dump(value)
    return shipped.getvalue()


def as_jit_function(kernel: Any) -> Any:
    """Under `TRITON_INTERPRET=1`, the decorator gives a function that has no compiler."""
    if type(kernel).__name__ != "InterpretedFunction":
        return kernel
    return sys.modules["triton.runtime.jit"].JITFunction(kernel.fn, **kernel.kwargs)


class _KernelPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        value = as_jit_function(value)
        if not isinstance(value, sys.modules["triton.runtime.jit"].JITCallable):
            return super().reducer_override(value)
        module = sys.modules.get(value.__module__)
        if value.__module__.startswith("triton.") and hasattr(module, value.__name__):
            return getattr, (module, value.__name__)
        # The compiler reads the source, which names more globals than the bytecode does.
        names = {node.id for node in ast.walk(value.parse()) if isinstance(node, ast.Name)}
        scope = {name: value.__globals__[name] for name in names & value.__globals__.keys()}
        state = {name: each for name, each in vars(value).items() if name not in _LOCAL_STATE}
        state |= {"__globals__": scope, "hash": None}
        return object.__new__, (type(value),), state, None, None, _restore


def _restore(function: object, state: dict[str, object]) -> None:
    vars(function).update(state, _hash_lock=threading.RLock(), used_global_vals={})
