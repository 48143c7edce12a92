"""`forward-scratch` against the kernel as written on XLA's CPU, and the time of the passes."""

import numpy as np

import workbench as wb
from tests.benchmarks.diffusion import as_written, variants
from tests.benchmarks.figures import Figure
from tests.stablehlo_programs import Indexing, Kernel

PASSES = (
    "gather-scatter-constant-forward",
    "scatter-chain-constant-to-gather",
    "gather-skip-disjoint-scatter",
    "forward-scratch",
)


def pass_seconds(text):
    """Of folding, and then of each other pass on the folded program."""
    folded = wb.load(text).lower("fold-constant-indices")[1]
    return folded.stage.seconds + sum(folded.lower(name)[1].stage.seconds for name in PASSES)


def chain(length):
    """Each step writes four new positions, and reads four from all along the chain."""
    kernel, random = Kernel(), np.random.default_rng(0)
    scratch, value = kernel.full((4 * length,)), kernel.argument((4,))
    for step in range(length):
        scratch = kernel.scatter(
            scratch, Indexing.points(4 * length, 4 * step + np.arange(4)), value
        )
        earlier = [4 * step, *random.integers(4 * step + 4, size=3)]
        value = kernel.negate(kernel.gather(scratch, Indexing.points(4 * length, earlier)))
    return kernel.returning(value).text


def measure():
    for name, text in variants().items():
        trace = wb.load(text).lower("forward-scratch")
        before, after = (stage.run(on="cpu").run_seconds for stage in trace)
        yield Figure(f"Diffusion after forward-scratch: {name}", after, "before", before, 0.5)
    yield Figure("The five passes on the diffusion kernel", pass_seconds(as_written()), "limit", 5)
    long, short = pass_seconds(chain(800)), pass_seconds(chain(100))
    yield Figure("The five passes on a chain of 800", long, "a chain of 100", short, 12)
