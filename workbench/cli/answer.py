"""What a command has to say, for people and for scripts."""

import json
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from workbench.cli.flags import with_flags
from workbench.errors import WorkbenchError

FINE, FINDING, UNUSABLE, UNKNOWN = range(4)
UNDEFINED = "undefined"
_WORST_FIRST = (UNUSABLE, FINDING, UNKNOWN, FINE)


@dataclass(frozen=True)
class Answer:
    text: str
    facts: Any
    status: int = FINE
    complaint: str = ""
    """For stderr, so that stdout can be piped on."""

    @classmethod
    def of_error(cls, error: WorkbenchError) -> "Answer":
        message = with_flags(error.message)
        return cls("", {"error": message, "line": error.line}, UNUSABLE, message)

    def print(self, as_json: bool) -> None:
        if as_json:
            say(json.dumps(self.facts, allow_nan=False, default=_as_json))
            return
        if self.text:
            say(self.text)
        if self.complaint:
            with suppress(OSError):  # there is nowhere left to say so
                print(self.complaint, file=sys.stderr)


def worst_status(statuses: Iterable[int]) -> int:
    return min(statuses, key=_WORST_FIRST.index)


def say(text: str) -> None:
    """Prints it at once. If the reader has gone, as `head` does, the command still finishes."""
    # A file's name need not be text in the terminal's encoding.
    encoding = sys.stdout.encoding or "utf-8"
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    try:
        print(text.removesuffix("\n"), flush=True)
    except OSError as error:
        # Or else Python would try what is buffered again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise WorkbenchError(f"Cannot write standard output: {error.strerror}.") from None


def _as_json(value: Any) -> Any:
    """NumPy values as nested lists. JSON has no NaN, infinity or complex number: those are text.

    So is a masked element, which is one that the run left undefined.
    """
    import numpy as np

    if np.ma.is_masked(value):
        cells = np.array(_as_json(value.data), dtype=object)
        cells[value.mask] = UNDEFINED
        return cells.tolist()
    array = np.asarray(value)
    if array.dtype.kind in "biu":
        return array.tolist()
    if array.dtype.kind in "cOU":
        return array.astype(str).tolist()
    floats = array.astype(np.float64)
    cells, special = floats.astype(object), ~np.isfinite(floats)
    cells[special] = floats[special].astype(str)
    return cells.tolist()
