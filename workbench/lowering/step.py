"""One pass of a pipeline, and where in the module it runs."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Step:
    name: str
    options: str = ""
    """As written between the braces."""
    anchors: tuple[str, ...] = ()
    """The ops that it is nested under, outermost first, without the top `builtin.module`."""
    python: Any = None
    """The `passes.base.Pass` to run, for a pass that is not MLIR's."""

    def __str__(self) -> str:
        return f"{self.name}{{{self.options}}}" if self.options else self.name

    @property
    def nested(self) -> str:
        """As it is written in a pipeline: `gpu.module(cse)`."""
        return (
            "".join(f"{anchor}(" for anchor in self.anchors) + str(self) + ")" * len(self.anchors)
        )
