"""Compares a run that has the fast paths on with one that has them off."""

import re

import numpy as np

from tests.interpreter.kernels import run


def outcome(done):
    """All NaNs count as one, and undefined elements have no bits.

    Where a value has several unwritten elements, a fault may name any of them.
    """
    values = {("result", at): x for at, x in enumerate(done.results)}
    values |= {("arg", at): x for at, x in enumerate(done.args)}
    with np.errstate(invalid="ignore"):
        bits = {
            key: np.where((x != x) | done.undefined.get(key, False), x.dtype.type(7), x).tobytes()
            for key, x in values.items()
        }
    undefined = {key: where.tolist() for key, where in done.undefined.items()}
    faults = [re.sub(r"element .*, which was never written", "", f.message) for f in done.faults]
    return faults, done.output, undefined, bits


def assert_same_both_ways(stage, *args):
    fast, plain = (run(stage, *args, fast_paths=way) for way in (True, False))
    assert outcome(fast) == outcome(plain)
    return fast
