"""Checking every stage of real-sized lowerings, beside running the last stage alone."""

import shlex
import tempfile
from pathlib import Path

from tests.benchmarks.figures import Figure, best_seconds
from tests.interpreter.dialects.upstream.oracle import runner_output, tool
from tests.interpreter.fast.lowerings import convolution, lower, matmul, recipe, softmax

CASES = {
    "256³ matmul": (matmul(256),),
    "256³ matmul, tiled": (matmul(256), (32, 32, 32)),
    "256³ matmul, tiled and vectorized": (matmul(256), (8, 8, 8), "vectors"),
    "512³ matmul, in outer products": (matmul(512), (8, 32, 8), "outerproduct"),
    "56×56×32 convolution": (convolution(56, 32),),
    "56×56×32 convolution, tiled and vectorized": (
        convolution(56, 32),
        (1, 1, 8, 8, 1, 1, 8),
        "vectors",
    ),
    "512×512 softmax": (softmax(512),),
    "512×512 softmax, tiled and vectorized": (softmax(512), (1, 16), "vectors"),
}


def peer_seconds(kernel, *how):
    pipeline, script = recipe(kernel, *how)
    text, flags = f"{kernel.text}\n{kernel.main}", shlex.split(pipeline)
    with tempfile.TemporaryDirectory() as folder:
        if script:
            (path := Path(folder, "script.mlir")).write_text(script)
            flags.insert(0, f"--transform-preload-library=transform-library-paths={path}")
        return best_seconds(lambda: runner_output(tool("mlir", "mlir-opt", text, *flags)), 2)


def check_seconds(case, args):
    """Of a new trace, so that nothing has been read or compiled yet."""

    def lower_and_check():
        assert lower(*case).check(*args).verdict == "same"

    return best_seconds(lower_and_check, 1)


def measure():
    for work, case in CASES.items():
        peer = ("mlir-opt and mlir-runner", peer_seconds(*case), 40)
        given = check_seconds(case, case[0].arguments())
        yield Figure(f"Lower and check a {work}, on given arguments", given, *peer)
        yield Figure("The same, with the search", check_seconds(case, ()), *peer)
