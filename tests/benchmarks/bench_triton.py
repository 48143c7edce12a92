"""Triton kernels on the interpreter, with every fault check on, beside Triton's own interpreter."""

import json
import os
import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np

from tests.benchmarks.figures import Figure

WORKS = {
    "vector add, 2M elements in blocks of 1,024": ("vector_add", 2**21 + 77, 1024),
    "softmax, 1,823×781": ("softmax", 1823, 781, 1823),
    "matmul, 256³ in 16×16 tiles": ("matmul", 256, 256, 256, np.float16, (16, 16, 16)),
    "matmul, 512³ in 64×64 tiles": ("matmul", 512, 512, 512),
    "dropout, 256K elements": ("dropout", 2**18, 1024),
    "layer norm, 512×1,024": ("layer_norm", 512, 1024, 256),
    "attention, 8 heads of 512×64": ("attention", 8, 512, 64),
}


def case_of(work):
    from tests.triton import kernels

    name, *sizes = WORKS[work]
    return getattr(kernels, name)(*sizes)


def cpu_seconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def time_the_peer():
    """Runs in a process of its own, since Triton picks its interpreter when it is imported."""
    import torch

    for work in WORKS:
        case = case_of(work)
        args = [torch.from_numpy(a) if isinstance(a, np.ndarray) else a for a in case.args]
        launch = case.kernel[case.grid]
        print(json.dumps(cpu_seconds(lambda: launch(*args, **case.constants), 1)))  # noqa: B023


def measure():
    if find_spec("triton"):
        yield from checking()
        if find_spec("torch"):
            yield from running()


def running():
    command = [sys.executable, "-m", __name__]
    peer = subprocess.check_output(command, env=os.environ | {"TRITON_INTERPRET": "1"}, text=True)
    for work, theirs in zip(WORKS, map(json.loads, peer.split()), strict=True):
        kernel = case_of(work).compile("cuda:80")
        source = next(stage for stage in kernel if stage.step == "triton-loop-unroll")
        assert not source.run().faults
        yield Figure(
            f"Triton {work}", cpu_seconds(source.run, 3), "Triton's interpreter", theirs, 0.02
        )


def checking():
    from tests.triton.kernels import TARGETS, matmul

    for target in TARGETS:
        trace, start = matmul(256, 256, 256).compile(target), time.perf_counter()
        assert trace.check().verdict == "same"
        seconds = time.perf_counter() - start
        yield Figure(f"Check every stage of a 256³ Triton matmul, {target}", seconds, "limit", 5)


if __name__ == "__main__":
    time_the_peer()
