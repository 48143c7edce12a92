"""One pass of a pipeline, and where in the module it runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from workbench.ir.bindings import Build
from workbench.ir.syntax import split_outside_brackets
from workbench.passes.base import own_pass

ROOT_ANCHORS = ("builtin.module", "any")
TRANSFORM_INTERPRETER = "transform-interpreter"
PRELOAD_LIBRARY = "transform-preload-library"


@dataclass(frozen=True)
class Script:
    """A transform script that is not in the program's own file."""

    name: str
    text: str
    preloaded: bool = False
    """From `transform-preload-library`, so that an entry point in the program comes first."""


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
    """The builds of MLIR that can run it here. None can if it is from a log or for `opt`."""
    scripts: tuple[Script, ...] = ()
    opt: str | None = None
    """The user's own `*-opt` tool, if that runs it."""
    is_trusted: bool = field(default=False, compare=False)
    """Whether the user named it. One that came from a file, as from a RUN line, is not."""
    parts: tuple["Step", ...] | None = None
    """For a named pipeline of the user's tool, the passes that the tool says it has."""
    part_of: "Step | None" = None
    """The named pipeline in whose run this pass was recorded."""
    triton: Any = None
    """The `TritonPass` to run, for one of Triton's own."""

    def __str__(self) -> str:
        return f"{self.name}{{{self.options}}}" if self.options else self.name

    def option(self, name: str) -> str | None:
        for given in split_outside_brackets(self.options, " "):
            if given.partition("=")[0] == name:
                return given.partition("=")[2].strip("\"'{}")
        return None

    @property
    def is_repeatable(self) -> bool:
        """A user's pass or tool may have been edited, and a library is in another file."""
        if self.python:
            return type(self.python) is own_pass(self.name)
        return not self.opt and self.name != PRELOAD_LIBRARY

    @property
    def is_confined(self) -> bool:
        """Whether it runs unable to write or start anything. A transform script is never trusted,
        and an option can nest the pass that runs one."""
        if self.name == PRELOAD_LIBRARY and not set(self.options) & set("{}()"):
            return False  # it only reads, and these options hold no other pass
        return not self.is_trusted or "transform-" in str(self)

    @property
    def nested(self) -> str:
        """As it is written in a pipeline: `gpu.module(cse)`."""
        opening = "".join(f"{anchor}(" for anchor in self.anchors)
        return f"{opening}{self}{')' * len(self.anchors)}"


def pipeline_text(steps: Sequence[Step]) -> str:
    """A pipeline that reads back as these steps."""
    # A recorded pipeline's passes may not run alone, so its own name stands for them.
    written = [step.part_of or step for step in steps]
    steps = [
        step
        for step, before in zip(written, [None, *written], strict=False)
        if step.parts is None or step is not before
    ]
    text = ",".join(step.nested for step in steps)
    needs_root = any(step.anchors and step.anchors[0] in ROOT_ANCHORS for step in steps)
    return f"builtin.module({text})" if needs_root else text
