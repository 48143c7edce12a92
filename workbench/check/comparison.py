"""Compares two runs: integers and moved data exactly, float arithmetic by `Tolerance`."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.check.tolerance import Tolerance
from workbench.running.outputs import (
    NUMBER,
    PRINTED,
    Key,
    is_float,
    name_of,
    outputs_of,
    printed_answer,
    widened,
)
from workbench.runs.result import Run

_PRINTED_DIGITS = 6
_SHOWN_CHARACTERS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Difference:
    """One output on which two runs are not bit for bit alike."""

    key: Key
    expected: NDArray[Any] | None
    actual: NDArray[Any] | None
    """For `PRINTED`, these hold the numbers that were printed, in order."""
    wrong: NDArray[np.bool_] | None
    """The elements beyond the tolerance; `None` if the two cannot be laid over each other."""
    largest_error: float
    message: str

    @property
    def is_wrong(self) -> bool:
        """False if it is only rounding."""
        return self.wrong is None or bool(self.wrong.any())

    def __repr__(self) -> str:
        return self.message


def differences(expected: Run, actual: Run, tolerance: Tolerance) -> list[Difference]:
    ours, theirs = outputs_of(expected), outputs_of(actual)
    with np.errstate(all="ignore"):
        found = [
            _of_arrays(key, ours.get(key), theirs.get(key), actual.undefined.get(key), tolerance)
            for key in ours | theirs
            if key != PRINTED
        ]
        texts = printed_answer(expected), printed_answer(actual)
        found.append(_of_text(*texts, ours[PRINTED], theirs[PRINTED], tolerance))
    return [difference for difference in found if difference]


def _of_arrays(
    key: Key,
    expected: NDArray[Any] | None,
    actual: NDArray[Any] | None,
    undefined: NDArray[np.bool_] | None,
    tolerance: Tolerance,
) -> Difference | None:
    if expected is None or actual is None or _form(expected) != _form(actual):
        message = f"{name_of(key)} is {_form(actual)}, not {_form(expected)}"
        return Difference(key, expected, actual, None, np.inf, message)
    actual = actual.view(expected.dtype)
    unequal = _unequal(expected, actual)
    if undefined is None and not unequal.any():
        return None
    free = tolerance.undefined(key, expected)
    defined = np.True_ if free is None else ~free
    unequal &= defined
    wrong = _beyond_tolerance(key, expected, actual, unequal, tolerance)
    if undefined is not None:
        wrong = wrong | (undefined & defined)
    if not (unequal | wrong).any():
        return None
    largest = _largest_error(expected, actual, unequal)
    message = f"{name_of(key)} differs only by rounding, at most {largest:.3g}"
    if wrong.any():
        at = tuple(map(int, np.argwhere(wrong)[0]))
        found = "undefined" if undefined is not None and undefined[at] else _spelled(actual[at])
        message = f"{name_of(key)}{list(at) if at else ''} is {found}, not {_spelled(expected[at])}"
        message += f" ({np.count_nonzero(wrong)} of {wrong.size} elements differ)" if at else ""
    return Difference(key, expected, actual, np.asarray(wrong), largest, message)


def _of_text(
    wanted: str, got: str, expected: NDArray[Any], actual: NDArray[Any], tolerance: Tolerance
) -> Difference | None:
    if wanted == got:
        return None
    pieces = [NUMBER.split(" ".join(text.split())) for text in (wanted, got)]
    if pieces[0][::2] != pieces[1][::2]:
        pairs = enumerate(zip_longest(wanted.splitlines(), got.splitlines()))
        line = next(index for index, (ours, theirs) in pairs if ours != theirs)
        return Difference(PRINTED, expected, actual, None, np.inf, _line_message(wanted, got, line))
    words = [np.array(each[1::2], dtype=str) for each in pieces]
    unequal = (words[0] != words[1]) & ~(np.isnan(expected) & np.isnan(actual))
    # A float prints with six digits at most; anything longer is an integer, and exact.
    is_long = np.char.isdigit(np.char.lstrip(words[0], "-")) & (
        np.abs(expected) >= 10**_PRINTED_DIGITS
    )
    last_digit = 10 ** (np.floor(np.log10(np.abs(expected))) + 1 - _PRINTED_DIGITS) * 1.01
    wrong = _beyond_tolerance(PRINTED, expected, actual, unequal, tolerance, last_digit)
    wrong |= unequal & is_long
    largest = _largest_error(expected, actual, unequal)
    message = f"output differs only by rounding, at most {largest:.3g}"
    if wrong.any():
        position = list(NUMBER.finditer(wanted))[np.argmax(wrong)].start()
        message = _line_message(wanted, got, wanted.count("\n", 0, position))
    return Difference(PRINTED, expected, actual, wrong, largest, message)


def _beyond_tolerance(
    key: Key,
    expected: NDArray[Any],
    actual: NDArray[Any],
    unequal: NDArray[np.bool_],
    tolerance: Tolerance,
    slack: Any = 0.0,
) -> NDArray[np.bool_]:
    allowed = tolerance.allowed(key, expected)
    if allowed is None:
        return unequal.copy()
    error = np.abs(widened(actual) - widened(expected)) - np.nan_to_num(slack, posinf=0)
    wrong = unequal & ~(error <= allowed)
    if (wrong & np.isfinite(error)).any():
        wrong = tolerance.beyond_cancellation(key, expected, error, wrong)
    return np.asarray(wrong)


def _unequal(expected: NDArray[Any], actual: NDArray[Any]) -> NDArray[np.bool_]:
    """Bit for bit, so that 0 is not -0; but every NaN is alike."""
    if not is_float(expected) or expected.dtype.kind == "c":
        unequal = expected != actual
    else:
        bits = f"u{expected.dtype.itemsize}"
        unequal = expected.view(bits) != actual.view(bits)
    if is_float(expected) and unequal.any():
        unequal &= ~(np.isnan(expected) & np.isnan(actual))
    return np.asarray(unequal)


def _largest_error(expected: NDArray[Any], actual: NDArray[Any], where: NDArray[np.bool_]) -> float:
    errors = np.abs(widened(actual[where]) - widened(expected[where]))
    return float(np.max(np.nan_to_num(errors, nan=np.inf, posinf=np.inf), initial=0))


def _form(array: NDArray[Any] | None) -> str:
    if array is None:
        return "absent"
    # MLIR's integers have no sign, so lowering StableHLO's unsigned ones drops it.
    return " ".join(["×".join(map(str, array.shape)), array.dtype.name.removeprefix("u")]).strip()


def _spelled(number: Any) -> str:
    return str(number).removesuffix(".0")


def _line_message(wanted: str, got: str, index: int) -> str:
    ours, theirs = ("".join(text.splitlines()[index : index + 1]) for text in (wanted, got))
    alike = next((at for at, pair in enumerate(zip_longest(ours, theirs)) if len(set(pair)) > 1), 0)
    start = max(0, alike - _SHOWN_CHARACTERS // 2)
    ours, theirs = (line[start : start + _SHOWN_CHARACTERS].strip() for line in (ours, theirs))
    return f"output line {index + 1} is `{theirs}`, not `{ours}`"
