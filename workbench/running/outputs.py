"""Everything that a run gives, as arrays to compare."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.lowering.stage import Stage
from workbench.running.dispatch import origin_of
from workbench.running.stand_ins import call_orders
from workbench.runs.reach import ops_reached_from
from workbench.runs.result import Call, Run
from workbench.runs.result import Key as Key
from workbench.runs.signatures import entry_of, signature_of

PRINTED: Key = ("output", 0)

NUMBER = re.compile(r"((?<![\w.])-?(?:\d+\.?\d*(?:e[-+]?\d+)?|inf\b|nan\b))")
# Where a buffer lies is the compiler's choice, and no part of the answer.
_PLACEMENT = re.compile(r"base@ = \S+ |offset = -?\d+ (?=sizes)|strides = \[[-\d, ]*\] (?=data)")
# printMaxError measures the very rounding that may change. The bound is printAllclose's.
_OWN_ERROR = re.compile(r"(Max \w+ error )(\d+\.?\d*(?:e[-+]\d+)?)")
_NEGLIGIBLE_ERROR = 1e-3
_SELF_CHECKS = re.compile(r"assert|custom_call|check\.")


def printed_answer(run: Run) -> str:
    return _OWN_ERROR.sub(_unless_negligible, _PLACEMENT.sub("", run.output))


def _unless_negligible(line: re.Match[str]) -> str:
    return f"{line[1]}0" if float(line[2]) <= _NEGLIGIBLE_ERROR else line[0]


def printed_integers(run: Run) -> NDArray[np.bool_]:
    """For each number of `printed_answer`, whether it was printed from an integer."""
    blanked = _PLACEMENT.sub(lambda found: " " * len(found[0]), run.output)
    starts = [found.start() for found in NUMBER.finditer(blanked)]
    return np.asarray(np.searchsorted(np.ravel(run.integer_spans), starts, "right") % 2 == 1)


def outputs_of(run: Run) -> dict[Key, NDArray[Any]]:
    found: dict[Key, NDArray[Any]] = {}
    for kind, values in (("result", run.results), ("arg", run.args)):
        found |= {(kind, index): np.asarray(value) for index, value in enumerate(values)}
    found |= {("global", name): value for name, value in run.globals.items()}
    handed: defaultdict[Key, list[NDArray[Any]]] = defaultdict(list)
    for call in compared_calls(run):
        for index, value in enumerate(call.args):
            handed["call", f"argument {index} of @{call.name}, by call"].append(value)
    for key, rows in handed.items():
        is_even = len({row.shape for row in rows}) == 1
        found[key] = np.stack(rows) if is_even else np.concatenate([row.ravel() for row in rows])
    return found | {PRINTED: np.array(NUMBER.findall(printed_answer(run)), dtype=np.float64)}


def compared_calls(run: Run) -> list[Call]:
    """The calls that a pass must keep: first those in their order, then the others sorted."""
    if not run.calls or not (origin := origin_of(run)):
        return []
    orders = call_orders(origin[0])

    def by_arguments(call: Call) -> tuple[Any, ...]:
        arrays = sorted(call.args, key=is_float)
        return call.name, *(np.nan_to_num(widened(each).real).ravel().tolist() for each in arrays)

    ordered = [call for call in run.calls if orders.get(call.name) == "ordered"]
    others = (call for call in run.calls if orders.get(call.name) == "unordered")
    return ordered + sorted(others, key=by_arguments)


def has_defined_output(run: Run, stage: Stage) -> bool:
    """Whether the run gave anything to compare, or checked its own answer."""
    origin = origin_of(run)
    entry = origin[1].entry if origin else None
    inputs = enumerate(signature_of(stage, entry).inputs)
    keys = [("result", index) for index in range(len(run.results))]
    keys += [("arg", at) for at, type_ in inputs if type_.text.startswith(("memref", "!"))]
    values = {"result": run.results, "arg": origin[1].args if origin else run.args}
    for key in keys:
        if np.size(values[key[0]][key[1]]) and not np.all(run.undefined.get(key, False)):
            return True
    if any(not np.all(run.undefined.get(("global", name), False)) for name in run.globals):
        return True
    names = (op.name for op in ops_reached_from(entry_of(stage, entry)))
    return bool(run.output or run.calls) or any(_SELF_CHECKS.search(name) for name in names)


def gives_only_nans(run: Run) -> bool:
    """Whether its results are all NaN, and it does nothing else that a caller could see."""
    origin = origin_of(run)
    pairs = zip(run.args, origin[1].args if origin else (), strict=False)
    written = [new for new, old in pairs if np.asarray(new).tobytes() != np.asarray(old).tobytes()]
    arrays = [np.asarray(each) for each in (*run.results, *written)]
    has_more = bool(run.output or run.calls or run.globals)
    return bool(arrays) and not has_more and all(is_float(a) and np.isnan(a).all() for a in arrays)


def share_of_nans(run: Run) -> float:
    """The largest share of NaNs in any result or argument."""
    arrays = (np.asarray(value) for value in (*run.results, *run.args))
    return max((float(np.isnan(a).mean()) for a in arrays if is_float(a) and a.size), default=0)


def name_of(key: Key) -> str:
    names = {"result": f"result {key[1]}", "arg": f"argument {key[1]}", "output": "output"}
    return names.get(key[0], str(key[1]))


def is_float(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "fcV"  # ml_dtypes' floats are of kind V


def widened(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
