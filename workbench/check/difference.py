"""How two runs differ in one output."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.runs.result import Key


@dataclass(frozen=True, eq=False, repr=False)
class Difference:
    """One output on which two runs are not bit for bit alike."""

    key: Key
    expected: NDArray[Any] | None
    actual: NDArray[Any] | None
    """For `PRINTED`, these hold the numbers that were printed, in order."""
    wrong: NDArray[np.bool_] | None
    """The elements beyond the tolerance; `None` if the two cannot be laid over each other."""
    largest_error: float
    message: str

    @property
    def is_wrong(self) -> bool:
        """False if it is only rounding."""
        return self.wrong is None or bool(self.wrong.any())

    def __repr__(self) -> str:
        return self.message
