"""What a run of a transform script did, op by op, as plain data."""

import re
from dataclasses import dataclass, field

from workbench.ir.diagnostics import Diagnostic
from workbench.lowering.op_paths import Path

_MATCHES = re.compile(r"match|\.select$")


@dataclass(frozen=True)
class ScriptPosition:
    """Where a transform op stands: in a script of that name, or else in the program's file."""

    op: str
    script: str | None
    line: int | None
    column: int | None

    def says(self, severity: str, message: str) -> Diagnostic:
        if self.script:
            return Diagnostic(severity, f"{self.script}:{self.line}: {self.op} {message}")
        return Diagnostic(severity, f"{self.op} {message}", self.line, self.column)


@dataclass
class HandleContents:
    """What one handle held."""

    kind: str
    made_by: tuple[ScriptPosition, int] | None
    """The transform op that gave it, and which result it is."""
    found: str
    """How many ops or values; or the parameters themselves."""
    paths: list[Path] = field(default_factory=list)


@dataclass
class Application:
    """One run of one transform op."""

    site: int
    place: ScriptPosition
    is_suppressed: bool
    operands: list[HandleContents]
    results: list[HandleContents] = field(default_factory=list)
    runs_others: bool = False
    bytecode: bytes | None = None
    failure: str | None = None

    @property
    def matched_nothing(self) -> bool:
        if self.place.op == "transform.foreach_match":
            return not self.runs_others
        is_empty = bool(self.results) and self.results[0].found == "0"
        return is_empty and not self.failure and bool(_MATCHES.search(self.place.op))

    def warnings(self) -> list[Diagnostic]:
        if self.failure:
            message = f"failed, and failures(suppress) hid it: {self.failure}"
            return [self.place.says("warning", message)]
        message = "matched nothing, so whatever uses its handle does nothing"
        return [self.place.says("warning", message)] if self.matched_nothing else []
