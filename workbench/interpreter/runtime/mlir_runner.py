"""Functions that test programs declare and `mlir-runner` supplies. Its prints are in `printing`.

Clocks and random numbers give the same values in every run, so that stages can be compared.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

from workbench.interpreter.dialects.llvm import abi
from workbench.interpreter.dialects.memref import ops as memref
from workbench.interpreter.engine.definitions import runner_function
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import MemRef, Place
from workbench.interpreter.numeric.values import split

ELEMENT_TYPES: dict[str, np.dtype[Any]] = {
    "BF16": np.dtype(ml_dtypes.bfloat16),
    "Ind": np.dtype(np.uint64),
    **{f"I{8 * size}": np.dtype(f"i{size}") for size in (1, 2, 4, 8)},
    **{f"F{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)},
    **{f"C{4 * size}": np.dtype(f"c{size}") for size in (8, 16)},
}
_TICK_SECONDS = 0.001


class _CallCounts(Counter[str]):
    """How often each clock or source of random numbers was asked."""


class _Generators(dict[int, np.random.RandomState]):
    """The generators that `rtsrand` made, by handle."""


def unranked_arguments(op: Site, arguments: Sequence[Any], dtype: np.dtype[Any]) -> list[Any]:
    """Memrefs or tensors; also from IR that was written in the llvm dialect, which passes each as
    a rank and a pointer, or through the C interface as a pointer to those two."""
    if not all(isinstance(split(argument)[0], np.int64) for argument in arguments):
        return list(arguments)
    words = [op.defined(argument) for argument in arguments]
    if not op.operand_types[0].text.startswith("i"):
        pairs = (Place(at, np.dtype(np.int64), shape=(2,), strides=(1,)) for at in words)
        words = [word for pair in pairs for word in op.defined(op.load(pair), 1)]
    spelled = zip(words[::2], words[1::2], strict=True)
    return [abi.unranked_memref(op, rank, address, dtype) for rank, address in spelled]


def ranked_argument(op: Site, arguments: Sequence[Any], dtype: np.dtype[Any]) -> Any:
    """A memref, which IR that was written in the llvm dialect passes field by field."""
    if len(arguments) == 1:
        return arguments[0]
    address, offset, *rest = (op.uniform(op.defined(word)) for word in arguments[1:])
    rank = len(rest) // 2
    return MemRef(address, offset, tuple(rest[:rank]), tuple(rest[rank:]), dtype)


def elements_in(op: Site, source: Any) -> Any:
    """Of a memref or a tensor; perhaps `Undefined`."""
    machine = op.machine
    if not machine.shape:
        return op.load(source.whole()) if isinstance(source, MemRef) else source
    first, *others = machine.running_threads()
    if others or not isinstance(source, MemRef):
        op.unsupported("only one thread may call this function")
    place = source.whole()
    return machine.of_thread(op.load(place), len(place.shape), first)


def contents(op: Site, source: Any) -> Any:
    value = elements_in(op, source)
    return np.asarray(op.defined(value, np.ndim(split(value)[0])))


def next_call(op: Site, name: str) -> int:
    """1 at first, then 2, and so on, for each name in each run."""
    counts = op.machine.state(_CallCounts)
    counts[name] += 1
    return counts[name]


@runner_function("rtclock")
def rtclock(op: Site) -> Any:
    return np.float64(next_call(op, "clock") * _TICK_SECONDS)


@runner_function("nanoTime", "_mlir_ciface_nanoTime")
def nano_time(op: Site) -> Any:
    return np.int64(round(rtclock(op) * 1e9))


@runner_function("printFlops")
def print_flops(op: Site, flops: Any) -> None:
    """mlir-runner writes this to its standard error, which is no part of a run's output."""


@runner_function("rtsrand")
def seed_generator(op: Site, seed: Any) -> Any:
    """C++'s `std::mt19937`, which NumPy's legacy generator seeds in the same way."""
    handle = next_call(op, "generators")
    op.machine.state(_Generators)[handle] = np.random.RandomState(int(op.defined(seed)) % 2**32)
    return np.int64(handle)


@runner_function("rtrand")
def random_up_to(op: Site, handle: Any, most: Any) -> Any:
    if (generator := op.machine.state(_Generators).get(int(op.defined(handle)))) is None:
        op.fault("undefined", "is given a generator that rtsrand did not make, or that is dropped")
    count = int(op.defined(most)) + 1
    if count > 2**32:
        return np.int64(generator.randint(count))
    while True:  # Lemire's method, as in GCC's `uniform_int_distribution`
        number, rest = divmod(int(generator.randint(2**32, dtype=np.uint32)) * count, 2**32)
        if rest >= 2**32 % count:
            return np.int64(number)


@runner_function("rtdrand")
def drop_generator(op: Site, handle: Any) -> None:
    op.machine.state(_Generators).pop(int(op.defined(handle)), None)


@runner_function("memrefCopy")
def memref_copy(op: Site, item_bytes: Any, *pointers: Any) -> None:
    def described(pointer: Any, dtype: np.dtype[Any]) -> MemRef:
        pair = Place(op.uniform(op.defined(pointer)), np.dtype(np.int64), 0, 0, (2,), (1,))
        rank, address = op.defined(op.load(pair), 1)
        return abi.unranked_memref(op, rank, address, dtype)

    size = op.uniform(op.defined(item_bytes))
    source, target = (described(pointer, np.dtype(np.uint8)) for pointer in pointers)
    owner = op.machine.memory.owner(source.address)
    is_typed = owner is not None and owner.data.itemsize == size
    dtype = owner.data.dtype if owner and is_typed else np.dtype(f"u{size}" if size <= 8 else "c16")
    source.dtype = target.dtype = dtype
    memref.copy(op, source, target)


def _verify(suffix: str, op: Site, *arguments: Any) -> Any:
    """The count of elements that differ, or -1 if the shapes or the layouts do."""
    sources = unranked_arguments(op, arguments, ELEMENT_TYPES[suffix])
    actual, expected = (contents(op, source) for source in sources)
    layouts = {(m.offset, m.strides) for m in sources if isinstance(m, MemRef)}
    if actual.shape != expected.shape or len(layouts) > 1:
        return np.int64(-1)
    same = actual == expected
    if suffix in ("F32", "F64"):
        epsilon = {"F32": 1e-6, "F64": 1e-12}[suffix]
        close = np.abs(actual - expected) <= epsilon * np.maximum(np.abs(actual), np.abs(expected))
        same = close & np.isfinite(actual) & np.isfinite(expected)
    return np.int64(np.count_nonzero(~same))


def _sort(suffix: str, op: Site, count: Any, *arguments: Any) -> None:
    target = ranked_argument(op, arguments, ELEMENT_TYPES[suffix])
    place = target.block([0], [op.uniform(op.defined(count))])
    op.store(place, np.sort(op.defined(op.load(place), 1)))


for _suffix in ELEMENT_TYPES:
    _names = (f"verifyMemRef{_suffix}", f"_mlir_ciface_verifyMemRef{_suffix}")
    runner_function(*_names)(partial(_verify, _suffix))
for _suffix in ("I64", "F32", "F64"):
    runner_function(f"stdSort{_suffix}")(partial(_sort, _suffix))
