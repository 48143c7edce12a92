"""Times the first example's kernel beside a copy. It needs only NumPy and a launcher's `Device`."""

import numpy as np

WORKGROUP_BYTES = 3072
TARGET = 0.7
"""The kernel's share of the copy's bandwidth."""


def kernel_and_copy_seconds(device, ptx, launch):
    """Medians, taken in turns on the same buffers. The kernel's output is checked."""
    count = launch["blocks"] * WORKGROUP_BYTES // 2
    given = np.random.default_rng(0).integers(2**16, size=count, dtype=np.uint16)  # any bf16
    found = np.zeros_like(given)
    buffers = {"argument 0": given.view(np.uint8), "argument 1": found.view(np.uint8)}
    with device.prepared(device.load(ptx), launch, buffers) as ready:
        source, target = ready.addresses.values()

        def copy():
            device.call("cuMemcpyDtoDAsync", target, source, given.nbytes, 0)

        def ten_times(work):
            return device.seconds_of(lambda: [work() for _ in range(10)], timeout=10) / 10

        rounds = [(ten_times(copy), ten_times(ready.queue)) for _ in range(15)]
        device.download(target, found)
    assert np.array_equal(found, given & 0x7FFF), "the kernel's output is wrong"
    copy_seconds, kernel_seconds = np.median(rounds, axis=0).tolist()
    return kernel_seconds, copy_seconds
