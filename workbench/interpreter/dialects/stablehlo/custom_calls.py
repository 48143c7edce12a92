"""Custom calls: the user's externals, the checks of StableHLO's tests, and XLA's own markers."""

from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.stablehlo.chlo import largest
from workbench.interpreter.dialects.stablehlo.numbers import doubled, total_order
from workbench.interpreter.engine.calls import call_python
from workbench.interpreter.engine.definitions import DEFINITIONS, Meaning, operands_of, prepare
from workbench.interpreter.engine.site import Site
from workbench.ir.model import Op

CHECKS = ("check.expect_eq", "check.eq", "check.expect_close", "check.expect_almost_eq")
_MARKERS = ("Sharding", "LayoutConstraint", "annotate_device_placement")
_AS_OPS = {"cpu_lgamma_ffi": "chlo.lgamma", "cpu_digamma_ffi": "chlo.digamma"}
_CLOSE_ULPS = 3
_ALMOST_EQUAL = 1e-3


@prepare("stablehlo.custom_call", effects=True, variadic=True)
def custom_call(op: Site) -> Meaning:
    target, externals = op.attributes["call_target_name"], op.machine.request.externals
    if target in externals:
        types = (op.operand_types, op.result_types)
        return partial(call_python, op, f"@{target}", externals[target], *types)
    if target in _MARKERS:
        return operands_of
    if target in _AS_OPS:
        meaning = DEFINITIONS[_AS_OPS[target]].prepare(op)
        return lambda x: [meaning(x)]
    if target in CHECKS:
        return partial(_check, op)
    if target == "shape_assertion":
        said = op.attributes.get("error_message", "")
        return lambda holds, *_: op.fault_if(~holds, "assertion", f"fails: {said}")
    if target == "mhlo.topk":
        return lambda x, *given: largest(op, x, int(given[0]) if given else op.type.shape[-1])
    op.unsupported(
        f"@{target} is a custom call. Supply it with externals={{{target!r}: a Python function}}, "
        'or try on="cpu"'
    )


def _check(op: Site, actual: Any, expected: Any) -> tuple[Any, ...]:
    failure = check_failure(op.ir, actual, expected)
    if op.result_types:
        return (np.bool_(failure is None),)
    return op.fault("assertion", failure) if failure else ()


def check_failure(check: Op, actual: Any, expected: Any) -> str | None:
    target = check.attributes["call_target_name"]
    wrong = np.asarray(~_agree(target, np.asarray(actual), np.asarray(expected)))
    if not wrong.any():
        return None
    at = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    return f"@{target} finds {actual[at]} at {list(at)}, and expects {expected[at]}"


def _agree(target: str, a: Any, b: Any) -> Any:
    if a.dtype.kind == "c":
        return _agree(target, a.real, b.real) & _agree(target, a.imag, b.imag)
    if a.dtype.kind in "iub":
        return a == b
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    finite = np.isfinite(a) & np.isfinite(b)
    if target == "check.expect_close":
        low, high = np.sort([total_order(a), total_order(b)], axis=0).view(np.uint64)
        return same | (finite & (high - low <= _CLOSE_ULPS))
    if target == "check.expect_almost_eq":
        return same | (finite & (np.abs(doubled(a) - doubled(b)) <= _ALMOST_EQUAL))
    return same
