"""How far a float may move when only the order of its arithmetic has changed."""

import re
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from workbench.check.accumulation import longest_sum
from workbench.check.exactness import cannot_round, with_floats
from workbench.errors import WorkbenchError
from workbench.interpreter.numeric.other_library import other_library
from workbench.ir.types import FLOAT_DTYPES
from workbench.running.dispatch import origin_of, run_stage
from workbench.running.outputs import PRINTED, Key, is_float, outputs_of, widened
from workbench.runs.result import Run

_OWN_ROUNDINGS = 2
_DYNAMIC_SIZE = 64
_LARGEST_DRIFT = 1 / 32
_NUDGED_RUNS = 6
_MOST_NUDGED_RUNS = 24
_RARE = 1 / 1000
_NEAR = 16
_PART_OF_A_TERM = 0.25
_FUNCTIONS = re.compile(r"math\.|chlo\.|stablehlo\.|linalg\.softmax")


class Tolerance:
    """The errors allowed against one run. Each is a multiple of the run's own rounding unit."""

    def __init__(self, reference: Run) -> None:
        self._reference = reference
        self._origin = origin_of(reference)
        self._nudged_outputs: dict[int, dict[Key, NDArray[Any]]] = {}

    @cached_property
    def _interpreted(self) -> Run:
        """Only the interpreter knows which outputs were rounded, and which are undefined."""
        if self._reference.backend == "interpreter" or not self._origin:
            return self._reference
        try:
            return run_stage(*self._origin)
        except WorkbenchError:
            return self._reference

    def undefined(self, key: Key, expected: NDArray[Any]) -> NDArray[np.bool_] | None:
        free = self._interpreted.undefined.get(key)
        if not is_float(expected) or not self._fast_math:
            return free
        promised = np.isnan(expected) & bool(self._fast_math & {"fast", "nnan"})
        promised |= np.isinf(expected) & bool(self._fast_math & {"fast", "ninf"})
        return np.asarray(promised if free is None else promised | free)

    @cached_property
    def _fast_math(self) -> set[str]:
        """The flags on any op. Where one rules out a NaN or an infinity, that is poison."""
        ops = self._origin[0].snapshot.module.walk() if self._origin else ()
        flags = (op.attributes.get("fastmath") or op.attributes.get("fastmathFlags") for op in ops)
        return set(re.findall(r"\b(?:fast|nnan|ninf)\b", " ".join(map(str, flags))))

    def _precision(self, key: Key, dtype: np.dtype[Any]) -> Any:
        """The `finfo` of the narrowest type that rounded this output; `None` for moved data."""
        if self._interpreted.backend != "interpreter":
            return ml_dtypes.finfo(np.float32 if key[0] == "output" else dtype)
        name = self._interpreted.rounding.get(key)
        return name and ml_dtypes.finfo(FLOAT_DTYPES[name])

    @cached_property
    def _terms(self) -> int:
        sizes = [size for value in self._reference.args for size in np.shape(value)]
        dynamic_size = max(sizes, default=_DYNAMIC_SIZE)
        if not self._origin:
            return dynamic_size
        return longest_sum(self._origin[0].snapshot.module, dynamic_size)

    @cached_property
    def _unit(self) -> float:
        """The epsilon of the narrowest type that rounded any output."""
        names = set(self._interpreted.rounding.values())
        return max((float(ml_dtypes.finfo(FLOAT_DTYPES[name]).eps) for name in names), default=0)

    @property
    def could_hide_a_term(self) -> bool:
        """Whether the longest sum may be off by a good part of one of its terms."""
        return self._unit * self._terms**2 > _PART_OF_A_TERM

    @cached_property
    def is_exact(self) -> bool:
        """Whether the arguments leave no room for rounding, where that would matter."""
        if not (self._origin and self.could_hide_a_term):
            return False
        return cannot_round(*self._origin, self._unit)

    def allowed(self, key: Key, expected: NDArray[Any]) -> NDArray[np.float64] | None:
        """For each element; `None` where the output must be exact."""
        if not is_float(expected) or not (precision := self._precision(key, expected.dtype)):
            return None
        unit, size = float(precision.eps), np.nan_to_num(np.abs(widened(expected)), posinf=0)
        if key != PRINTED and self.is_exact:
            return np.zeros(expected.shape)
        allowed = _OWN_ROUNDINGS * (unit * size + float(precision.smallest_subnormal))
        if self._terms > 1:
            # Errors of a sum walk randomly, on the scale of its partial sums; equal terms drift.
            typical = _typical(size) if key[0] != "output" else 0
            allowed += 1.5 * unit * self._terms**0.5 * np.maximum(size, typical)
            allowed += min(unit * self._terms / 4, _LARGEST_DRIFT) * size
        return np.asarray(allowed)

    def beyond_cancellation(
        self, key: Key, expected: NDArray[Any], error: NDArray[Any], wrong: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """Where large terms cancel, the result says nothing of their size, but a nudge does."""
        allowed, factor = np.zeros(expected.shape), _OWN_ROUNDINGS + (self._terms**0.5 - 1) / 2
        for number in range(1, _MOST_NUDGED_RUNS + 1 if self._can_be_nudged else 0):
            if not wrong.any() or (number > _NUDGED_RUNS and not _is_chance(wrong, error, allowed)):
                break
            outputs = self._nudged(number)
            if key in outputs and outputs[key].shape == expected.shape:
                moved = np.abs(widened(outputs[key]) - widened(expected))
                allowed = np.maximum(allowed, factor * np.nan_to_num(moved, posinf=0))
                wrong = wrong & ~(error <= allowed)
        return wrong

    @cached_property
    def _can_be_nudged(self) -> bool:
        if not self._origin or not self._unit or self.is_exact:
            return False
        stage, request = self._origin
        return any(is_float(np.asarray(value)) for value in request.args) or any(
            _FUNCTIONS.match(op.name) for op in stage.snapshot.module.walk()
        )

    def _nudged(self, number: int) -> dict[Key, NDArray[Any]]:
        """The outputs when each float argument is off by one rounding unit, and each elementary
        function by a few."""
        if number not in self._nudged_outputs:
            assert self._origin
            (stage, request), chance = self._origin, np.random.default_rng(number)

            def nudged(values: NDArray[Any]) -> Any:
                return values * (1 + self._unit * chance.choice((-1, 1), values.shape))

            with other_library(number):
                run = run_stage(stage, with_floats(request, nudged))
            self._nudged_outputs[number] = {} if run.faults else outputs_of(run)
        return self._nudged_outputs[number]


def _is_chance(wrong: NDArray[np.bool_], error: NDArray[Any], allowed: NDArray[Any]) -> bool:
    """Among many elements, the nudges of a few cancel too."""
    return bool(wrong.mean() < _RARE and (error <= _NEAR * allowed)[wrong].all())


def _typical(sizes: NDArray[Any]) -> float:
    """Their root mean square, capped so that a few huge ones excuse nothing."""
    if not (nonzero := sizes[sizes > 0]).size:
        return 0.0
    return float(min(np.sqrt(np.mean(nonzero**2)), 3 * np.quantile(nonzero, 0.25, method="lower")))
