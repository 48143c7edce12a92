"""Runs thousands of inputs at once on a function of scalars and vectors, to pick out suspects."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.check.replay import Trial
from workbench.check.search.inputs import Args, Inputs
from workbench.check.search.trial_pool import SPARE_WORK
from workbench.check.search.values import Values
from workbench.errors import WorkbenchError
from workbench.interpreter.inspect.many_inputs import ManyResults, run_many
from workbench.ir.model import Block, Op
from workbench.ir.types import MemRefType, TensorType, shape_of
from workbench.lowering.stage import Stage
from workbench.running.outputs import is_float, widened
from workbench.runs.entry import callee_of, own_signature
from workbench.runs.launch import is_kernel
from workbench.runs.probe import Probe
from workbench.runs.reach import ops_reached_from

_ROWS = 2**13
_MOST_ELEMENTS = 2**16
_LEAST_ROWS = 64
_LONGEST_LOOP = 20
_SUSPECTS = 4

_Batch = list[NDArray[Any]]
"""Each argument, with one row for each input."""


class Screen:
    """One batch of inputs, which the input program runs once and each stage is compared on."""

    def __init__(self, function: Op, inputs: Inputs, values: Values, has_externals: bool) -> None:
        self._inputs, self._values = inputs, values
        self._is_due = _can_be_screened(function) and not has_externals
        self._batch: _Batch = []
        self._before: ManyResults | None = None
        self.blocks: set[Block] = set()
        """Those that ran."""
        self.counts: dict[Stage, int] = {}
        """How many inputs each stage was compared on."""

    def suspects(self, stage: Stage, first: Trial) -> list[Args]:
        """A few inputs on which the stage seems to depart. Each needs a run of its own to tell."""
        if self._is_due:
            self._is_due = False
            self._batch = _make_batch(self._inputs, self._values, first.witness.args)
            self._before = self._run(first.stage, first)
        if not self._before or not (after := self._run(stage, first)):
            return []
        self.counts[stage] = int(np.count_nonzero(~self._before.faulted))
        arithmetic = first.tolerance.arithmetic
        unit = 0 if arithmetic.only_converts else 2 * first.tolerance.unit
        unit *= 4 * arithmetic.terms if arithmetic.terms > 1 else 1
        return _suspects(self._batch, self._before, after, min(unit, 0.25))

    def _run(self, stage: Stage, first: Trial) -> ManyResults | None:
        try:
            results = run_many(stage, first.witness.entry, self._batch, Probe(5 * SPARE_WORK))
        except WorkbenchError:
            first.runner.work += SPARE_WORK
            return None
        first.runner.work += results.observed.work
        self.blocks |= results.observed.blocks
        return results


def _can_be_screened(function: Op) -> bool:
    """Whether its results are all that it gives, and its inputs can share a run."""
    signature = own_signature(function)
    types = signature.inputs + signature.results
    if not (signature.inputs and signature.results) or is_kernel(function):
        return False
    if any(isinstance(t, MemRefType | TensorType) or t.text.startswith("!") for t in types):
        return False
    for op in ops_reached_from(function):
        is_declared = (callee := callee_of(op)) is not None and not callee.regions[0]
        if is_declared or any(word in op.name for word in ("print", "global", "addressof")):
            return False
    return (
        max(math.prod(n or 1 for n in shape_of(t) or ()) for t in types) * _LEAST_ROWS
        <= _MOST_ELEMENTS
    )


def _make_batch(inputs: Inputs, values: Values, first: Args) -> _Batch:
    """Every pair of telling values as far as they fit, then themes, then near-equal operands."""
    chance = values.chance
    rows = min(_ROWS, _MOST_ELEMENTS // max(*map(np.size, first), 1))
    columns: list[NDArray[Any]] = []
    period = 1
    for at, element in enumerate(inputs.elements):
        shape = (rows, *np.shape(first[at]))
        telling, places = values.telling(element), np.arange(math.prod(shape)).reshape(shape)
        picks = (
            places // period
            if period * len(telling) <= places.size
            else chance.permutation(places.ravel()).reshape(shape)
        )
        column = np.array(telling[picks % len(telling)])
        period *= len(telling)
        themed = np.array_split(
            np.arange(rows // 2 if period > rows // 2 else max(period, rows // 8), rows), 64
        )
        for number, part in enumerate(themed):
            theme = number if number < 16 else int(chance.integers(1000))
            column[part] = values.draw(element, column[part].shape, theme)
        alike = [
            c
            for c, e in zip(columns, inputs.elements, strict=False)
            if e == element and c.shape == shape
        ]
        if alike and column.dtype != bool:
            copies = np.flatnonzero(chance.random(rows) < 0.1 * (np.arange(rows) >= rows // 2))
            source = alike[chance.integers(len(alike))][copies]
            column[copies] = values.fit(
                element, source + chance.integers(-1, 2, source.shape).astype(source.dtype)
            )
        if at in inputs.bounds:
            column = values.fit(element, np.fmod(column, _LONGEST_LOOP))
        columns.append(column)
    return columns


def _suspects(batch: _Batch, before: ManyResults, after: ManyResults, unit: float) -> list[Args]:
    """A few inputs on which the results differ by more than `unit`: the mildest, and others."""
    is_suspect = after.faulted.copy()
    for old, new, free, lost in zip(
        before.results, after.results, before.undefined, after.undefined, strict=True
    ):
        unequal = _unequal(old, new.view(old.dtype), unit) | lost
        is_suspect |= (unequal & ~free).reshape(len(old), -1).any(1)
    rows = np.flatnonzero(is_suspect & ~before.faulted)
    wildness = sum(_wildness(each[rows]) for each in batch)
    rows = rows[np.argsort(wildness, kind="stable")]
    spread = np.linspace(0, 1, 2 * _SUSPECTS * bool(len(rows))) ** 2 * (len(rows) - 1)
    picked = dict.fromkeys([*rows[:_SUSPECTS], *rows[np.array(spread, int)]])
    return [tuple(np.array(each[row])[()] for each in batch) for row in picked]


def _unequal(old: NDArray[Any], new: NDArray[Any], unit: float) -> NDArray[np.bool_]:
    if not is_float(old):
        return np.asarray(old != new)
    old, new = widened(old), widened(new)
    is_close = (np.abs(old - new) <= unit * np.abs(old)) & np.isfinite(old) | (old == new)
    for part in (np.real, np.imag):
        is_close &= np.signbit(part(old)) == np.signbit(part(new))
    return np.asarray(~is_close & ~(np.isnan(old) & np.isnan(new)))


def _wildness(rows: NDArray[Any]) -> NDArray[np.float64]:
    """How many powers of two each row lies from 1. Zero, NaN and infinity count as near."""
    distance = np.nan_to_num(np.abs(np.log2(np.abs(widened(rows)))), nan=2, posinf=1)
    return np.asarray(distance.reshape(len(rows), math.prod(rows.shape[1:])).max(1, initial=0))
