"""How far a float may move when only the order of its arithmetic has changed."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from workbench.check.arithmetic import Arithmetic, arithmetic_of
from workbench.check.difference import Difference
from workbench.check.nudges import nudge_arguments
from workbench.errors import WorkbenchError
from workbench.interpreter.numeric.other_library import other_library
from workbench.ir.types import FLOAT_DTYPES
from workbench.lowering.stage import Stage
from workbench.running.dispatch import origin_of, run_stage
from workbench.running.outputs import PRINTED, Key, is_float, name_of, outputs_of, widened
from workbench.runs.request import RunRequest
from workbench.runs.result import Run
from workbench.runs.signatures import entry_of

_OWN_ROUNDINGS = 2
_DYNAMIC_SIZE = 64
_LARGEST_DRIFT = 1 / 32
_LARGEST_SHARE = 0.3
"""Of a value. However narrow the type and long the sum, a factor of two shows."""
NUDGES = 6
MOST_NUDGES = 24
_LARGEST_NUDGE = 1 / 16
_UNWRITTEN = 0xA5
"""Each byte of an element that was never written, as a Python function is shown it."""
_LARGEST_PARTIAL_SUM = 64
"""Beyond this, (x + y) - y for x is no longer taken for another order of the same sum."""
_RARE = 1 / 1000
_NEAR = 16
_PART_OF_A_TERM = 0.25
_REWRITING_FLAGS = frozenset({"reassoc", "arcp", "afn", "contract"})


class Tolerance:
    """The errors allowed against one run. Each is a multiple of the run's own rounding unit."""

    def __init__(
        self,
        reference: Run,
        searched: bool = False,
        nudges: int = NUDGES,
        run: Callable[[Stage, RunRequest], Run] = run_stage,
        broke_a_flag: Callable[[], bool] = lambda: True,
    ) -> None:
        """Arguments that were `searched` for may overflow or cancel on purpose. It makes up to
        `nudges` nudged runs before it calls an element wrong. `broke_a_flag` tells whether a
        fast-math op may have met a number that its flags rule out."""
        self._broke_a_flag = broke_a_flag
        self._reference, self._searched, self._nudges, self._run = reference, searched, nudges, run
        self._origin = origin_of(reference)
        self._nudged_outputs: dict[int, dict[Key, NDArray[Any]]] = {}

    def with_nudges(self, nudges: int) -> "Tolerance":
        """A closer look, which shares the nudged runs that were made."""
        closer = copy(self)
        closer._nudges = nudges
        return closer

    @cached_property
    def _interpreted(self) -> Run:
        """Only the interpreter knows which outputs were rounded, and which are undefined."""
        if self._reference.backend == "interpreter" or not self._origin:
            return self._reference
        try:
            return run_stage(*self._origin)
        except WorkbenchError:
            return self._reference

    @cached_property
    def arithmetic(self) -> Arithmetic:
        sizes = [size for value in self._reference.args for size in np.shape(value)]
        dynamic_size = max(sizes, default=_DYNAMIC_SIZE) or 1
        if not self._origin:
            return Arithmetic(dynamic_size, has_sums=True)
        return arithmetic_of(entry_of(self._origin[0], self._origin[1].entry), dynamic_size)

    def _flags(self, key: Key) -> frozenset[str]:
        """The fast-math flags of the ops whose results flow into that output."""
        return self._interpreted.fast_math.get(_source_of(key), frozenset())

    def undefined(self, key: Key, expected: NDArray[Any]) -> NDArray[np.bool_] | None:
        """The elements that may become anything, such as a NaN that a flag rules out."""
        free, flags = self._interpreted.undefined.get(key), self._flags(key)
        if key[0] == "call":
            raw = np.ascontiguousarray(expected).view(np.uint8).reshape(*expected.shape, -1)
            free = (raw == _UNWRITTEN).all(-1) if expected.size else None
        if not is_float(expected) or not flags:
            return free
        promised = np.isnan(expected) & ("nnan" in flags) | np.isinf(expected) & ("ninf" in flags)
        if not (promised.any() and self._broke_a_flag()):
            return free
        return np.asarray(promised if free is None else promised | free)

    def keeps_zero_signs(self, key: Key) -> bool:
        """Whether 0 and -0 differ in that output."""
        is_moved = _source_of(key) not in self._interpreted.rounding
        is_open = self.arithmetic.has_sums or self.arithmetic.has_functions
        if "nsz" in self._flags(key) or self.arithmetic.picks_either_zero:
            return False
        return is_moved or not is_open

    def _precision(self, key: Key, dtype: np.dtype[Any]) -> Any:
        """The `finfo` of the narrowest type that rounded this output; `None` for moved data."""
        if self._interpreted.backend != "interpreter":
            is_rounded = dtype.kind in "fcV"
            return is_rounded and ml_dtypes.finfo(np.float32 if key == PRINTED else dtype)
        name = self._interpreted.rounding.get(_source_of(key))
        return name and ml_dtypes.finfo(FLOAT_DTYPES[name])

    @cached_property
    def unit(self) -> float:
        """The epsilon of the narrowest type that rounded any output."""
        names = set(self._interpreted.rounding.values())
        return max((float(ml_dtypes.finfo(FLOAT_DTYPES[name]).eps) for name in names), default=0)

    @property
    def could_hide_a_term(self) -> bool:
        """Whether the longest sum may be off by a good part of one of its terms."""
        return self.unit * self.arithmetic.terms**2 > _PART_OF_A_TERM

    def allowed(self, key: Key, expected: NDArray[Any]) -> NDArray[np.float64] | None:
        """For each element; `None` where the output must be exact."""
        precision = self._precision(key, expected.dtype)
        if not precision or (self.arithmetic.only_converts and key != PRINTED):
            return None
        if not is_float(expected):  # made from floats, so it may lie on a boundary
            return np.zeros(expected.shape) if self._may_be_rewritten(key) else None
        terms = self.arithmetic.terms_for(unit := float(precision.eps))
        size = np.nan_to_num(np.abs(widened(expected)), posinf=0)
        allowed = _OWN_ROUNDINGS * unit * size
        scale = size
        if terms > 1:
            # Errors of a sum walk randomly, on the scale of its partial sums; equal terms drift.
            scale = np.maximum(size, _typical(size) if key != PRINTED else 0)
            allowed = allowed + 1.5 * unit * terms**0.5 * scale
            allowed += min(unit * terms / 4, _LARGEST_DRIFT) * size
        least = float(precision.smallest_subnormal)
        floor = _OWN_ROUNDINGS * least if least < _LARGEST_DRIFT else 0
        if self._searched:
            floor += min(_OWN_ROUNDINGS * unit, _LARGEST_DRIFT) * self._hidden_scale(key)
        return np.asarray(np.minimum(allowed, _LARGEST_SHARE * scale) + floor)

    def _hidden_scale(self, key: Key) -> float:
        """The size of what a right rewrite may add and take away again, as exp(x) - 1 does."""
        floats = (widened(a) for a in map(np.asarray, self._reference.args) if is_float(a))
        largest = float(max((np.abs(a[np.isfinite(a)]).max(initial=0) for a in floats), default=0))
        if "reassoc" not in self._flags(key):
            is_chain = self.arithmetic.terms > 1 and not self.arithmetic.has_sums
            largest = min(largest, _LARGEST_PARTIAL_SUM) if is_chain else 0
        return max(largest, float(self.arithmetic.has_functions))

    def _may_be_rewritten(self, key: Key) -> bool:
        """Whether a right pass could compute that output by other float operations."""
        is_narrow = self.unit > float(np.finfo(np.float32).eps)
        arithmetic, flags = self.arithmetic, self._flags(key) & _REWRITING_FLAGS
        is_narrow &= not arithmetic.only_converts
        return arithmetic.terms > 1 or arithmetic.has_functions or is_narrow or bool(flags)

    def beyond_cancellation(
        self, key: Key, expected: NDArray[Any], error: NDArray[Any], wrong: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """Where large terms cancel, the result says nothing of their size, but a nudge does."""
        precision = self._precision(key, expected.dtype)
        terms = (
            self.arithmetic.terms_for(float(precision.eps)) if precision else self.arithmetic.terms
        )
        factor = _OWN_ROUNDINGS + (terms**0.5 - 1) / 2
        factor = max(min(factor, _LARGEST_SHARE / 2 / max(self.unit, 1e-30)), _OWN_ROUNDINGS)
        allowed, is_finite = np.zeros(expected.shape), np.isfinite(widened(expected))
        for number in range(1, MOST_NUDGES + 1 if self._can_be_nudged else 0):
            if not wrong.any() or (number > self._nudges and not _is_chance(wrong, error, allowed)):
                break
            outputs = self._nudged(number)
            if key in outputs and outputs[key].shape == expected.shape:
                nudged = widened(outputs[key])
                moved = np.nan_to_num(np.abs(nudged - widened(expected)), posinf=0)
                allowed = np.maximum(allowed, factor * moved)
                wrong = wrong & ~((error <= allowed) & (allowed > 0))
                if self._may_be_rewritten(
                    key
                ):  # such as the root of a variance that cancels to -0.1
                    wrong &= np.isfinite(error) | (np.isfinite(nudged) == is_finite)
        return wrong

    @cached_property
    def _can_be_nudged(self) -> bool:
        if not self._origin or not self.unit:
            return False
        has_floats = any(is_float(np.asarray(value)) for value in self._origin[1].args)
        return has_floats or self.arithmetic.has_functions

    def _nudged(self, number: int) -> dict[Key, NDArray[Any]]:
        """The outputs when each float argument is off by one rounding unit, and each elementary
        function by a few."""
        if number not in self._nudged_outputs:
            assert self._origin
            stage, request = self._origin
            unit = min(self.unit, _LARGEST_NUDGE)
            args = nudge_arguments(request.args, unit, number, self.arithmetic)
            with other_library(number):
                run = self._run(stage, replace(request, args=args, watch=()))
            has_failed = any(not fault.went_on for fault in run.faults)
            self._nudged_outputs[number] = {} if has_failed else outputs_of(run)
        return self._nudged_outputs[number]

    @property
    def needs_events(self) -> bool:
        """Whether an event of the arithmetic could excuse a difference."""
        return bool(self.unit or self._interpreted.fast_math or self.arithmetic.has_open_results)

    def excuse(self, difference: Difference, before: set[str], after: set[str]) -> Difference:
        """The difference, less what the events of the two runs explain."""
        key, wrong = difference.key, difference.wrong
        is_rewritten = self._precision(key, np.dtype(np.float32)) and self._may_be_rewritten(key)
        out_of_range = (before | after) & {"overflow", "underflow"} if is_rewritten else set()
        if self.arithmetic.has_formulas and "overflow of a function" in before | after:
            out_of_range.add("overflow")
        why = "after an overflow or an underflow, which depends on the order"
        if "unspecified" in before:
            why = "after an op whose result is up to the implementation"
        elif self._searched and "fast-math" in before and self._flags(key) & {"nnan", "ninf"}:
            why = "after a NaN or an infinity that fast-math rules out"
        elif not (self._searched and out_of_range):
            expected, actual = difference.expected, difference.actual
            if (
                "overflow" not in out_of_range
                or wrong is None
                or expected is None
                or actual is None
            ):
                return difference
            if (wrong & np.isfinite(widened(expected)) & np.isfinite(widened(actual))).any():
                return difference
        return replace(difference, wrong=np.asarray(False), message=f"{name_of(key)} differs {why}")


def _source_of(key: Key) -> Key:
    """What is handed to a declared function counts as printed."""
    return PRINTED if key[0] == "call" else key


def _is_chance(wrong: NDArray[np.bool_], error: NDArray[Any], allowed: NDArray[Any]) -> bool:
    """Among many elements, the nudges of a few cancel too."""
    return bool(wrong.mean() < _RARE and (error <= _NEAR * allowed)[wrong].all())


def _typical(sizes: NDArray[Any]) -> float:
    """Their root mean square, capped so that a few huge ones excuse nothing."""
    if not (nonzero := sizes[sizes > 0]).size:
        return 0.0
    return float(min(np.sqrt(np.mean(nonzero**2)), 3 * np.quantile(nonzero, 0.25, method="lower")))
