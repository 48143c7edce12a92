"""A program with its arguments and its right values."""

from dataclasses import dataclass, field

import numpy as np

import workbench as wb

PROGRAMS = {}


@dataclass
class Case:
    text: str
    args: list
    results: list = field(default_factory=list)
    written: dict = field(default_factory=dict)
    """The arguments that change, by position."""
    output: str = ""
    options: dict = field(default_factory=dict)
    pipeline: str | None = None
    tolerance: float = 0.0

    def program(self):
        loaded = wb.load(self.text)
        if self.pipeline is None:
            return loaded
        trace = loaded.lower(self.pipeline)
        assert trace.failure is None
        return trace[-1]

    def check(self, run):
        assert run.faults == []
        assert run.output == self.output
        after = [self.written.get(n, given) for n, given in enumerate(self.args)]
        for found, wanted in zip(run.results + run.args, self.results + after, strict=True):
            if isinstance(wanted, np.ndarray):
                assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
            exact = np.asarray(found).dtype.kind in "iub"
            wide = None if exact or np.iscomplexobj(found) else np.float64
            found, wanted = (np.asarray(v, wide) for v in (found, wanted))
            if exact:
                np.testing.assert_array_equal(found, wanted)
            else:
                np.testing.assert_allclose(found, wanted, rtol=self.tolerance, atol=self.tolerance)


def program(make):
    PROGRAMS[make.__name__] = make
    return make


def numbers(*shape, dtype=np.float32, seed=0):
    """Small whole numbers, whose sums and products are exact in any order."""
    return np.random.default_rng([seed, *shape]).integers(-4, 5, shape).astype(dtype)


def counting(*shape, dtype=np.float32):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)
