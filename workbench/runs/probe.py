"""What a check asks the interpreter to note about a run, beyond its answer."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

from workbench.ir.model import Block, Op


@dataclass(frozen=True)
class Probe:
    """A run that has passed both limits ends with the fault `timeout`."""

    most_work: float = math.inf
    most_steps: float = 0
    footprint: bool = False
    """Whether to count the elements of the arguments that are touched."""
    events: bool = False
    """Whether to note the arithmetic's exceptional events, which slows it down."""
    choices: int = 0
    """1 or -1 to give that sign wherever the IR leaves one open, and to skip the roundings that it
    allows. With -1, parallel loops also run backwards. It needs the fast paths off."""


@dataclass
class Observations:
    """What a probe saw. None of it depends on the clock."""

    work: float = 0
    """An estimate of what the run cost. One unit is a scalar op in Python, about a microsecond."""
    steps: float = 0
    """About how many scalar ops the program executed, however quickly they were run."""
    blocks: set[Block] = field(default_factory=set)
    """Those that ran."""
    features: set[Hashable] = field(default_factory=set)
    """The ways that control went: blocks, numbers of trips, and outcomes of conditions."""
    gaps: dict[Op, float] = field(default_factory=dict)
    """For each comparison, its first operand less its second, when it first ran."""
    touched: int = 0
    """How many bytes of the arguments were read, and how many written, added up."""
    extents: dict[int, int] = field(default_factory=dict)
    """For each argument that was touched, how many of its bytes it takes to hold those."""
    events: set[str] = field(default_factory=set)
    """`overflow` or `underflow` in arithmetic that may be reordered, and `overflow of a function`
    elsewhere; `fast-math` for a NaN or an infinity that a flag rules out; `unspecified` for a
    result that is up to the implementation; `outside a domain` for operands that passes may take
    to be impossible."""
