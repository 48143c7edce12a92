"""Everything that a run gives, as arrays to compare."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.runs.result import Run

Key = tuple[str, int]
"""`("result", i)`, `("arg", i)`, or `PRINTED`."""
PRINTED: Key = ("output", 0)

NUMBER = re.compile(r"((?<![\w.])-?(?:\d+\.?\d*(?:e[-+]?\d+)?|inf\b|nan\b))")
# Where a buffer lies is the compiler's choice, and no part of the answer.
_PLACEMENT = re.compile(r"base@ = \S+ |offset = -?\d+ (?=sizes)|strides = \[[-\d, ]*\] (?=data)")
# printMaxError measures the very rounding that may change. The bound is printAllclose's.
_OWN_ERROR = re.compile(r"(Max \w+ error )(\d+\.?\d*(?:e[-+]\d+)?)")
_NEGLIGIBLE_ERROR = 1e-3


def printed_answer(run: Run) -> str:
    return _OWN_ERROR.sub(_unless_negligible, _PLACEMENT.sub("", run.output))


def _unless_negligible(line: re.Match[str]) -> str:
    return f"{line[1]}0" if float(line[2]) <= _NEGLIGIBLE_ERROR else line[0]


def outputs_of(run: Run) -> dict[Key, NDArray[Any]]:
    found = {("result", index): np.asarray(value) for index, value in enumerate(run.results)}
    found |= {("arg", index): np.asarray(value) for index, value in enumerate(run.args)}
    return found | {PRINTED: np.array(NUMBER.findall(printed_answer(run)), dtype=np.float64)}


def name_of(key: Key) -> str:
    return {"result": f"result {key[1]}", "arg": f"argument {key[1]}", "output": "output"}[key[0]]


def is_float(array: NDArray[Any]) -> bool:
    return array.dtype.kind in "fcV"  # ml_dtypes' floats are of kind V


def widened(array: NDArray[Any]) -> NDArray[Any]:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
