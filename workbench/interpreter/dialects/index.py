"""Arithmetic on `index`, which is that of 64-bit integers."""

import numpy as np

from workbench.interpreter.dialects.arith import casts  # noqa: F401  (defines what is aliased)
from workbench.interpreter.dialects.arith.ops import alias, comparison
from workbench.interpreter.engine.definitions import Meaning, elementwise, prepare
from workbench.interpreter.engine.site import Site

_WITH_SUFFIX = "add sub mul and or xor shl shrs shru divs divu rems remu maxs maxu mins minu"
_WITH_SUFFIX += " ceildivs ceildivu floordivs"

alias("index", "arith", **{name: f"{name}i" for name in _WITH_SUFFIX.split()})
alias("index", "arith", constant="constant", casts="index_cast", castu="index_castui")
alias("index.bool", "arith", constant="constant")


@elementwise("index.cmp")
def cmp(op: Site) -> Meaning:
    return comparison(op.attributes["pred"].word, 64)


@prepare("index.sizeof")
def sizeof(op: Site) -> Meaning:
    return lambda: np.int64(64)
