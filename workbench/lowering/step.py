"""One pass of a pipeline, and where in the module it runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from workbench.ir.bindings import Build

ROOT_ANCHORS = ("builtin.module", "any")


@dataclass(frozen=True)
class Step:
    name: str
    options: str = ""
    """As written between the braces."""
    anchors: tuple[str, ...] = ()
    """The ops that it is nested under, outermost first, without the top `builtin.module`."""
    python: Any = None
    """The `passes.base.Pass` to run, for a pass that is not MLIR's."""
    builds: tuple[Build, ...] = ("upstream",)
    """The builds of MLIR that can run it."""

    def __str__(self) -> str:
        return f"{self.name}{{{self.options}}}" if self.options else self.name

    @property
    def nested(self) -> str:
        """As it is written in a pipeline: `gpu.module(cse)`."""
        opening = "".join(f"{anchor}(" for anchor in self.anchors)
        return f"{opening}{self}{')' * len(self.anchors)}"


def pipeline_text(steps: Sequence[Step]) -> str:
    """A pipeline that reads back as these steps."""
    text = ",".join(step.nested for step in steps)
    needs_root = any(step.anchors and step.anchors[0] in ROOT_ANCHORS for step in steps)
    return f"builtin.module({text})" if needs_root else text
