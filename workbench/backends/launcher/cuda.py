"""Launches PTX through NVIDIA's driver. Needs `cuda-bindings`, and no CUDA toolkit."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Words = NDArray[np.int64]

OLDEST_ARCHITECTURE = 75
"""PTX for this runs on every GPU that current drivers support."""
UNSUPPORTED = "unsupported"
"""In place of a fault's kind, for what turns out only at run time to be beyond the back end."""

_FIRST_ARENA_BYTES = 2**20
_SCRATCH_BYTES = 2**30
_MOST_BLOCKS = 2**31 - 1
_ERROR_LOG_BYTES = 2**13
# Any other error, such as a full memory or a block too large, is no fault of the program.
_CRASHES = (
    "ILLEGAL_ADDRESS", "MISALIGNED_ADDRESS", "INVALID_ADDRESS_SPACE", "ILLEGAL_INSTRUCTION",
    "INVALID_PC", "HARDWARE_STACK_ERROR", "LAUNCH_FAILED",
)  # fmt: skip


class NoDevice(Exception):
    """There is no GPU to run on. The message says what is missing."""


class DeviceFault(Exception):
    """The driver reported an error, or the kernel did not end. The context may be unusable."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(kind, message)
        self.kind, self.message = kind, message


class InvalidPtx(Exception):
    """The driver cannot assemble the PTX. The message is its error log."""


class Prepared(NamedTuple):
    queue: Callable[[], object]
    addresses: dict[str, int]
    counters: int
    """Four 64-bit words: the bytes asked of the log and of the heap, then their capacities."""
    log: int


def probe() -> str:
    """Describes the GPU without making a context, which would hold some of its memory."""
    return Device().description


class Device:
    """The first GPU that the driver shows."""

    def __init__(self) -> None:
        try:
            self.driver = import_module("cuda.bindings.driver")
        except ImportError:
            raise NoDevice(
                "NVIDIA's cuda-bindings package is not installed (pip install cuda-bindings)."
            ) from None
        try:
            self.driver.cuDriverGetVersion()
        except RuntimeError:
            raise NoDevice("No NVIDIA driver (libcuda) was found on this machine.") from None
        try:
            self.call("cuInit", 0)
            self._device = self.call("cuDeviceGet", 0)
        except DeviceFault as fault:
            raise NoDevice(f"The NVIDIA driver has no GPU to offer: {fault.message}") from None
        name = self.call("cuDeviceGetName", 128, self._device).partition(b"\0")[0].decode()
        architecture = 10 * self._capability("MAJOR") + self._capability("MINOR")
        self.description = f"{name} (sm_{architecture})"
        if architecture < OLDEST_ARCHITECTURE:
            raise NoDevice(f"{self.description} is older than sm_{OLDEST_ARCHITECTURE}.")

    def _capability(self, part: str) -> int:
        name = f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}"
        attribute = getattr(self.driver.CUdevice_attribute, name)
        return int(self.call("cuDeviceGetAttribute", attribute, self._device))

    def call(self, function: str, *arguments: Any) -> Any:
        try:
            status, *results = getattr(self.driver, function)(*arguments)
        except RuntimeError as error:
            raise DeviceFault(UNSUPPORTED, f"its driver needs an update ({error}).") from None
        if status:
            reason = self.driver.cuGetErrorString(status)[1] or b"an unknown error"
            kind = "crash" if status.name.endswith(_CRASHES) else UNSUPPORTED
            raise DeviceFault(kind, f"{reason.decode()} ({status.name} from {function}).")
        return results[0] if results else None

    def load(self, ptx: str) -> Any:
        """Gives the module, and makes the context in which all later calls act."""
        self.call("cuCtxSetCurrent", self.call("cuDevicePrimaryCtxRetain", self._device))
        image = ptx.encode() + b"\0"
        try:
            return self.call("cuModuleLoadData", image)
        except DeviceFault as fault:
            if "INVALID_PTX" not in fault.message:
                raise
            raise InvalidPtx(self._error_log(image) or fault.message) from None

    def _error_log(self, image: bytes) -> str:
        """What the driver's assembler says of PTX that it refuses."""
        log, option = bytearray(_ERROR_LOG_BYTES), self.driver.CUjit_option
        names = [option.CU_JIT_ERROR_LOG_BUFFER, option.CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]
        with suppress(DeviceFault):
            self.call("cuModuleLoadDataEx", image, len(names), names, [log, len(log)])
        return log.partition(b"\0")[0].decode(errors="replace").strip()

    @contextmanager
    def memory(self, size: int) -> Iterator[int]:
        address = int(self.call("cuMemAlloc", max(size, 1)))
        yield address
        self.call("cuMemFree", address)  # not after a fault: it would wait for a hung kernel

    def upload(self, address: int, data: NDArray[Any]) -> None:
        if data.nbytes:
            self.call("cuMemcpyHtoD", address, data.ctypes.data, data.nbytes)

    def download(self, address: int, data: NDArray[Any]) -> None:
        if data.nbytes:
            self.call("cuMemcpyDtoH", data.ctypes.data, address, data.nbytes)

    def wait(self, event: Any, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while self.driver.cuEventQuery(event)[0] == self.driver.CUresult.CUDA_ERROR_NOT_READY:
            if time.monotonic() > deadline:
                raise DeviceFault("timeout", f"it was still running after {timeout:g} s.")
            time.sleep(1e-4)
        self.call("cuEventSynchronize", event)

    def seconds_of(self, work: Callable[[], object], timeout: float) -> float:
        """Waits for what `work` queues, and gives the time that it took on the GPU.

        A driver older than CUDA 12.8 lacks the call that tells it. The host's clock is used then.
        """
        start, end = self.call("cuEventCreate", 0), self.call("cuEventCreate", 0)
        began = time.perf_counter()
        self.call("cuEventRecord", start, 0)
        work()
        self.call("cuEventRecord", end, 0)
        self.wait(end, timeout)
        seconds = time.perf_counter() - began
        with suppress(DeviceFault):
            seconds = self.call("cuEventElapsedTime", start, end) / 1000
        self.call("cuEventDestroy", start)
        self.call("cuEventDestroy", end)
        return seconds

    def starter(
        self, kernel: Any, blocks: int, threads: int, shared: int, words: Words
    ) -> Callable[[], object]:
        """A function that queues the kernel. All else is done here, outside the time measured."""
        if shared:
            attributes = self.driver.CUfunction_attribute
            limit = attributes.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            self.call("cuFuncSetAttribute", kernel, limit, shared)
        # The driver takes a pointer to each parameter. One array keeps both them and it alive.
        packed = np.concatenate([words, words])
        packed[: len(words)] = packed.ctypes.data + 8 * np.arange(len(words), len(packed))
        shape = (blocks, 1, 1, threads, 1, 1)
        return lambda: self.call("cuLaunchKernel", kernel, *shape, shared, 0, packed.ctypes.data, 0)

    def launch(
        self, module: Any, launch: Mapping[str, Any], buffers: Mapping[str, Bytes], timeout: float
    ) -> tuple[Bytes, float]:
        """Runs one kernel on copies of the buffers and copies them back. Gives its log and time.

        A kernel that runs out of log or heap says so there, and is run again with more.
        """
        capacities, most = np.array([_FIRST_ARENA_BYTES] * 2), launch["most_bytes"]
        while capacities.max() <= most:
            with self.prepared(module, launch, buffers, capacities.tolist()) as ready:
                seconds = self.seconds_of(ready.queue, timeout)
                asked = np.zeros(2, np.uint64)
                self.download(ready.counters, asked)
                if (asked <= capacities).all():
                    log = np.empty(asked[0], np.uint8)
                    self.download(ready.log, log)
                    for name, address in ready.addresses.items():
                        self.download(address, buffers[name])
                    return log, seconds
            more = np.maximum(asked.clip(max=most + 1).astype(int), 4 * capacities)
            capacities = np.where(asked <= capacities, capacities, more)
        raise DeviceFault("crash", f"it prints or allocates over {most} bytes.")

    @contextmanager
    def prepared(
        self,
        module: Any,
        launch: Mapping[str, Any],
        buffers: Mapping[str, Bytes],
        capacities: Sequence[int] = (0, 0),
    ) -> Iterator[Prepared]:
        """Puts on the device all that a launch needs."""
        kernel = self.call("cuModuleGetFunction", module, launch["kernel"].encode())
        blocks, scratch = launch["blocks"], launch["scratch"]
        if not 0 <= blocks <= _MOST_BLOCKS:
            raise ValueError(f"a launch has 0 to {_MOST_BLOCKS:,} workgroups, not {blocks:,}")
        wave = max(1, min(blocks, _SCRATCH_BYTES // scratch if scratch else _MOST_BLOCKS))
        with ExitStack() as held:

            def memory(size: int, data: NDArray[Any]) -> int:
                address = held.enter_context(self.memory(size))
                if data.nbytes < size:
                    self.call("cuMemsetD8", address, 0, size)
                self.upload(address, data)
                return address

            addresses = {name: memory(data.nbytes, data) for name, data in buffers.items()}
            counters = memory(32, np.array([0, 0, *capacities], np.int64))
            space, log, heap = (memory(n, np.empty(0)) for n in (wave * scratch, *capacities))
            given = [n if name is None else addresses[name] + n for name, n in launch["parameters"]]

            def starter(first: int) -> Callable[[], object]:
                words = np.array([first, space, counters, log, heap, *given], np.int64)
                count = min(wave, blocks - first)
                return self.starter(
                    kernel, count, launch["threads"], launch["dynamic_shared"], words
                )

            # Each block has scratch memory of its own, so a large grid goes in waves.
            waves = [starter(first) for first in range(0, blocks, wave)]
            yield Prepared(lambda: [start() for start in waves], addresses, counters, log)
