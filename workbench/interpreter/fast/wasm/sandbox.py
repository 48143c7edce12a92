"""One run's WebAssembly memories, into which the buffers that compiled code touches are moved.

From the bottom up they hold a table of those buffers, a few words for talking to Python, the fixed
places of each compiled loop, and a heap.
"""

import atexit
import ctypes
import resource
from collections import defaultdict
from collections.abc import Generator
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from workbench.interpreter.memory.access import Access
from workbench.interpreter.memory.allocations import RANGE_BITS, Allocation
from workbench.interpreter.numeric.values import expand, intersect

ENTRIES, ENTRY_BITS = 1024, 7
"""The table has one entry for each range of addresses, modulo `ENTRIES`. Its words are these."""
BASE, POINTER, OWNER, SIZE, SHIFT, STAMPS = range(0, 48, 8)
"""`OWNER` is the buffer's address, and so is `BASE` unless compiled code has freed the buffer.
`POINTER` is where its bytes lie here. Its elements have `1 << SHIFT` bytes.
For `STAMPS`, which may be 0, see `rules/conflicts.py`."""
READABLE, WRITABLE = 64, 96
"""Four words each: how many elements of 1, 2, 4 and 8 bytes may be accessed. Three are 0."""
REQUEST, FUEL, PROGRESS, SUSPICION, CLOCK, WATCHES = (
    (ENTRIES << ENTRY_BITS) + 8 * n for n in range(6)
)
MOST_WATCHES = 8
FRAMES_START, HEAP_START = REQUEST + 256, 2**26

_PAGE, _MOST_BYTES = 2**16, 2**32
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)


def _wasmtime() -> Any:
    return import_module("wasmtime")  # it is slow to import, and most runs have no hot loop


@cache
def capacity() -> int:
    """The address space that each memory reserves. Under `ulimit -v`, most is left for others."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    share = _MOST_BYTES if limit == resource.RLIM_INFINITY else limit // 8 // _PAGE * _PAGE
    return min(max(share, 2 * HEAP_START), _MOST_BYTES)


@cache
def _engine() -> Any:
    config = _wasmtime().Config()
    config.memory_reservation = capacity()
    config.wasm_relaxed_simd_deterministic = True  # so that `relaxed_madd` is always fused
    config.parallel_compilation = config.memory_may_move = config.native_unwind_info = False
    _wasmtime()._ffi.wasmtime_config_wasm_branch_hinting_set(config.ptr(), True)
    atexit.register(_engine.cache_clear)  # while wasmtime can still free it
    return _wasmtime().Engine(config)


def compile_module(text: str) -> Any:
    return _wasmtime().Module(_engine(), text)


class Sandbox:
    def __init__(self) -> None:
        wasmtime = _wasmtime()
        self._store = wasmtime.Store(_engine())
        kind = wasmtime.MemoryType(wasmtime.Limits(HEAP_START // _PAGE + 16, None))
        try:
            self._memories = [wasmtime.Memory(self._store, kind) for _ in range(2)]
        except wasmtime.WasmtimeError as error:
            raise MemoryError from error
        self._top = HEAP_START
        self._spare: dict[int, list[int]] = defaultdict(list)
        self._pointers: dict[Allocation, int] = {}
        self._stamps: dict[Allocation, tuple[int, int]] = {}
        self._callbacks: list[Any] = []
        self._look()

    def _look(self) -> None:
        """Makes arrays of the memories, which grow but never move."""
        buffers = [memory.get_buffer_ptr(self._store) for memory in self._memories]
        for buffer in buffers:
            buffer.store = self._store  # it must outlive every view
        self.data, self.notes = (np.frombuffer(buffer, np.uint8) for buffer in buffers)
        self.words = self.data.view(np.int64)
        self.typed = cache(self.data.view)

    def link(self, module: Any, server: Generator[None, None, None]) -> Any:
        """Returns the module's function. Each time that it calls out, `server` takes a step.

        Python raises a pending KeyboardInterrupt as it enters a function, where a callback cannot
        catch it and ctypes would drop it. A generator is resumed inside its `try`.
        """
        wasmtime, callback = _wasmtime(), _CALLBACK(server.send)
        ffi, kind = wasmtime._ffi, wasmtime.FuncType([], [])
        self._callbacks.append(callback)
        raw, no_finalizer = ffi.wasmtime_func_t(), ctypes.CFUNCTYPE(None, ctypes.c_void_p)()
        pointer = ctypes.cast(callback, ffi.wasmtime_func_unchecked_callback_t)
        ffi.wasmtime_func_new_unchecked(
            self._store._context(), kind.ptr(), pointer, None, no_finalizer, ctypes.byref(raw)
        )
        imports = [*self._memories, wasmtime.Func._from_raw(raw)]
        instance = wasmtime.Instance(self._store, module, imports)
        return partial(instance.exports(self._store)["run"], self._store)

    def reserve(self, size: int) -> int:
        """Returns the address of that many bytes on the heap, whose notes are 0."""
        size += -size % 64
        if self._spare[size]:
            pointer = self._spare[size].pop()
            self.notes[pointer : pointer + size] = 0
            return pointer
        if (missing := self._top + size - self.data.size) > 0:
            if self._top + size > capacity():
                raise MemoryError
            for memory in self._memories:
                memory.grow(self._store, -(-missing // _PAGE))
            self._look()
        self._top += size
        return self._top - size

    def admit(self, allocation: Allocation) -> None:
        """Moves a buffer in, and enters it in the table. It stays outside if there is no room."""
        size, unit, entry = allocation.size, allocation.unit, self._entry(allocation)
        is_plain = allocation.base >> RANGE_BITS and allocation.bytes.size == size and unit <= 8
        if entry[OWNER // 8] == allocation.base or allocation.freed_by or not is_plain:
            return
        if (pointer := self._pointers.get(allocation)) is None:
            try:
                pointer = self._pointers[allocation] = self.reserve(size)
            except MemoryError:
                return
        span = slice(pointer, pointer + size)
        allocation.move_to(self.data[span], self.notes[span], self._evict)
        shift, count = unit.bit_length() - 1, 0 if allocation.untyped else size // unit
        entry[:] = 0
        entry[: SHIFT // 8 + 1] = allocation.base, pointer, allocation.base, size, shift
        entry[READABLE // 8 + shift] = count
        entry[WRITABLE // 8 + shift] = 0 if allocation.constant else count

    def stamp(self, access: Access, data: Any) -> None:
        """Does for a handed-over access what `rules/conflicts.py` does in compiled code."""
        allocation = access.allocation
        self.admit(allocation)
        entry, units = self._entry(allocation), allocation.data.size
        if allocation not in self._stamps:
            pointer = self.reserve(8 * units)
            self.data[pointer : pointer + 8 * units] = 0
            self._stamps[allocation] = pointer, units
        pointer, count = self._stamps[allocation]
        if count != units or entry[OWNER // 8] != allocation.base:
            self.words[SUSPICION // 8] = 1
            return
        entry[STAMPS // 8] = pointer
        stamps = self.data[pointer : pointer + 8 * units].view(np.uint32)
        wrote, read = stamps[0::2], stamps[1::2]
        began, spans = (
            self.words[WATCHES // 8 :][: 2 * MOST_WATCHES].astype(np.uint32).reshape(-1, 2).T
        )
        old = [np.asarray(access.get(each)) for each in (wrote, read)]
        was_written, was_read = ((each[..., None] - began < spans).any(-1) for each in old)
        active, now = (
            expand(access.active, len(access.shape)),
            np.uint32(self.words[CLOCK // 8] % 2**32),
        )
        if np.any(intersect(was_written | (was_read & (data is not None)), active)):
            self.words[SUSPICION // 8] = 1
        access.put(*((read, np.where(was_read, old[1], now)) if data is None else (wrote, now)))

    def is_shut(self, address: int) -> bool:
        """Whether compiled code has freed the buffer at this address."""
        first = (address >> RANGE_BITS) % ENTRIES << ENTRY_BITS
        return bool(self.words[(first + OWNER) // 8] == address != self.words[(first + BASE) // 8])

    def _evict(self, allocation: Allocation) -> None:
        """Takes a buffer that has changed out of the table, until it is next handed over."""
        if (entry := self._entry(allocation))[OWNER // 8] == allocation.base:
            entry[:] = 0
        if allocation.freed_by:
            size = allocation.size + -allocation.size % 64
            self._spare[size].append(self._pointers.pop(allocation))
            if stamps := self._stamps.pop(allocation, None):
                self._spare[8 * stamps[1] + -8 * stamps[1] % 64].append(stamps[0])

    def _entry(self, allocation: Allocation) -> Any:
        first = (allocation.base >> RANGE_BITS) % ENTRIES << ENTRY_BITS
        return self.words[first // 8 : (first + 2**ENTRY_BITS) // 8]

    def close(self) -> None:
        """Moves the buffers out, since a run's results must not hold on to the memories."""
        for allocation in self._pointers:
            allocation.move_out()
        vars(self).clear()
