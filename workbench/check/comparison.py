"""Compares two runs: integers and moved data exactly, float arithmetic by `Tolerance`."""

from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.check.difference import Difference as Difference
from workbench.check.tolerance import Tolerance
from workbench.running.outputs import (
    NUMBER,
    PRINTED,
    Key,
    compared_calls,
    is_float,
    name_of,
    outputs_of,
    printed_answer,
    printed_integers,
    widened,
)
from workbench.runs.result import Run
from workbench.wording import counted

_PRINTED_DIGITS = 6
_SHOWN_CHARACTERS = 200


def differences(expected: Run, actual: Run, tolerance: Tolerance) -> list[Difference]:
    ours, theirs = outputs_of(expected), outputs_of(actual)
    found = [_of_calls(expected, actual)]
    with np.errstate(all="ignore"):
        for key in ours | theirs:
            old, new = ours.get(key), theirs.get(key)
            undefined = actual.undefined.get(key)
            if key[0] in ("global", "call"):
                # A pass may drop a global, or change its form or that of a declared function.
                if old is None or new is None or old.nbytes != new.nbytes or found[0]:
                    continue
                new = np.ascontiguousarray(new).reshape(-1).view(old.dtype).reshape(old.shape)
                is_alike = undefined is not None and undefined.size == old.size
                undefined = (
                    undefined.reshape(old.shape) if undefined is not None and is_alike else None
                )
            if key != PRINTED:
                found.append(_of_arrays(key, old, new, undefined, tolerance))
        if expected.output != actual.output:
            found.append(_of_text(expected, actual, ours[PRINTED], theirs[PRINTED], tolerance))
    return [difference for difference in found if difference]


def _of_calls(expected: Run, actual: Run) -> Difference | None:
    """Whether the same declared functions were called, as often and in the same order."""
    if expected.calls is None or actual.calls is None:
        return None
    ours, theirs = ([call.name for call in compared_calls(run)] for run in (expected, actual))
    if ours == theirs:
        return None
    at, pair = next((n, p) for n, p in enumerate(zip_longest(ours, theirs)) if p[0] != p[1])
    message = f"call {at} of a declared function is of @{pair[1]}, not @{pair[0]}"
    for name in dict.fromkeys(ours + theirs):
        if (count := theirs.count(name)) != ours.count(name):
            message = f"@{name} is called {counted(count, 'time')}, not {ours.count(name):,}"
    return Difference(("call", "the order of calls"), None, None, None, np.inf, message)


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
    if is_float(expected):
        zeros = unequal & (expected == actual)
        wrong = wrong | zeros if tolerance.keeps_zero_signs(key) else wrong & ~zeros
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
    first: Run, second: Run, expected: NDArray[Any], actual: NDArray[Any], tolerance: Tolerance
) -> Difference | None:
    wanted, got = printed_answer(first), printed_answer(second)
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
    is_integer = np.char.isdigit(np.char.lstrip(words[0], "-")) & printed_integers(first)
    if (exact := unequal & (is_long | is_integer)).any():
        wrong = wrong & ~exact | _beyond_boundary(expected, actual, exact, tolerance)
    largest = _largest_error(expected, actual, unequal)
    message = f"output differs only by rounding, at most {largest:.3g}"
    if wrong.any():
        position = list(NUMBER.finditer(wanted))[np.argmax(wrong)].start()
        message = _line_message(wanted, got, wanted.count("\n", 0, position))
    return Difference(PRINTED, expected, actual, wrong, largest, message)


def _beyond_boundary(
    expected: NDArray[Any], actual: NDArray[Any], unequal: NDArray[np.bool_], tolerance: Tolerance
) -> NDArray[np.bool_]:
    """A printed integer is exact, unless it was made from a float that lay on a boundary."""
    return tolerance.beyond_cancellation(PRINTED, expected, np.abs(actual - expected), unequal)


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
    wrong = unequal & ~((error <= allowed) & is_float(expected))
    if wrong.any():
        wrong = tolerance.beyond_cancellation(key, expected, error, wrong)
    return np.asarray(wrong)


def _unequal(expected: NDArray[Any], actual: NDArray[Any]) -> NDArray[np.bool_]:
    """Bit for bit, so that 0 is not -0; but every NaN is alike."""
    if expected.dtype.kind == "c":
        unequal = _unequal(expected.real, actual.real) | _unequal(expected.imag, actual.imag)
    elif not is_float(expected):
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
