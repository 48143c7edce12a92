"""Elementary functions."""

import numpy as np

from workbench.interpreter.definitions import Meaning, elementwise
from workbench.interpreter.site import Site


@elementwise("math.absf", exact=True)
def absf(op: Site) -> Meaning:
    return np.abs
