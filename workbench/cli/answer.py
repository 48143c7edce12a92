"""What a command has to say, for people and for scripts."""

import json
import sys
from dataclasses import dataclass
from typing import Any

from workbench.errors import WorkbenchError

FINE, FINDING, UNUSABLE, UNKNOWN = range(4)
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
        return cls("", {"error": error.message, "line": error.line}, UNUSABLE, error.message)

    @classmethod
    def of_several(cls, answers: list["Answer"]) -> "Answer":
        return cls(
            "\n// -----\n".join(answer.text.rstrip("\n") for answer in answers),
            {"programs": [answer.facts for answer in answers]},
            min((answer.status for answer in answers), key=_WORST_FIRST.index),
            "\n".join(answer.complaint for answer in answers if answer.complaint),
        )

    def print(self, as_json: bool) -> None:
        if as_json:
            print(json.dumps(self.facts, allow_nan=False, default=_as_json), flush=True)
            return
        if self.text:
            # A file's name need not be text in the terminal's encoding.
            encoding = sys.stdout.encoding or "utf-8"
            text = self.text.encode(encoding, "backslashreplace").decode(encoding)
            print(text.removesuffix("\n"), flush=True)
        if self.complaint:
            print(self.complaint, file=sys.stderr)


def _as_json(value: Any) -> Any:
    """NumPy values as nested lists. JSON has no NaN, infinity or complex number: those are text."""
    import numpy as np

    array = np.asarray(value)
    if array.dtype.kind in "biu":
        return array.tolist()
    if array.dtype.kind in "cOU":
        return array.astype(str).tolist()
    floats = array.astype(np.float64)
    cells, special = floats.astype(object), ~np.isfinite(floats)
    cells[special] = floats[special].astype(str)
    return cells.tolist()
