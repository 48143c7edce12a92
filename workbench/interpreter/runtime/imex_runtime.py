"""Functions that the tests of Intel's mlir-extensions (IMEX) declare and its runner supplies."""

from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import runner_function
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.values import widen
from workbench.interpreter.runtime.mlir_runner import contents, next_call
from workbench.wording import times


def _same_shape(op: Site, first: Any, second: Any) -> tuple[Any, Any]:
    one, other = contents(op, first), contents(op, second)
    if one.size != other.size:
        op.fault("out-of-bounds", f"compares {times(one.shape)} elements with {times(other.shape)}")
    return one, other.reshape(one.shape)


def _for_floats(stem: str) -> list[str]:
    return [f"{stem}{suffix}" for suffix in ("F16", "BF16", "F32")]


@runner_function(*_for_floats("fillResource1D"))
def fill(op: Site, target: MemRef, value: Any) -> None:
    op.store(target.whole(), floats.round_to(op.defined(value), target.dtype))


@runner_function(*_for_floats("fillResource1DRandom"))
def fill_randomly(op: Site, target: MemRef, *arguments: Any) -> None:
    low, high, whole = map(op.defined, arguments)
    place, generator = target.whole(), np.random.default_rng(next_call(op, "random fills"))
    numbers = low + (high - low) * generator.random(place.shape, np.float32)
    op.store(place, (np.trunc(numbers) + 0.0 if whole else numbers).astype(target.dtype))


@runner_function(*_for_floats("printAllclose"))
def print_allclose(op: Site, actual: MemRef, reference: MemRef) -> None:
    got, wanted = map(widen, _same_shape(op, actual, reference))
    close = np.all(np.abs(got - wanted) <= 1e-4 + 1e-3 * np.abs(wanted))
    op.machine.print(f"[ALLCLOSE: {'TRUE' if close else 'FALSE'}]\n")


@runner_function(*_for_floats("printMaxError"))
def print_max_error(op: Site, actual: MemRef, reference: MemRef) -> None:
    got, wanted = (widen(array).ravel() for array in _same_shape(op, actual, reference))
    absolute = np.abs(got - wanted)
    relative = np.where(absolute == 0, 0, absolute / np.maximum(np.abs(got), np.abs(wanted)))
    for title, errors in (("absolute", absolute), ("relative", relative)):
        op.machine.print(f"Max {title} error {errors.max(initial=0):g}\n")


def _gemm(rounds_to: Any, op: Site, a: MemRef, b: MemRef, c: MemRef) -> None:
    left, right, start = (widen(contents(op, source)) for source in (a, b, c))
    if left.shape[-1:] != right.shape[:1] or start.shape != left.shape[:1] + right.shape[1:]:
        shapes = [times(array.shape) for array in (left, right, start)]
        op.fault("out-of-bounds", "multiplies {} by {} into {}".format(*shapes))
    total = left @ right
    total += start
    op.store(c.whole(), total.astype(rounds_to, copy=False).astype(c.dtype, copy=False))


runner_function("gemmF16F16F32", "gemmBF16BF16F32")(partial(_gemm, np.float32))
runner_function("gemmF16F16F16")(partial(_gemm, np.float16))
