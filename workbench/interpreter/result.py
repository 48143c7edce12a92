"""What a run gives back, on any back end."""

from dataclasses import dataclass, field
from typing import Any

from workbench.drawable import Drawable


@dataclass(eq=False)
class Fault(Drawable):
    kind: str
    message: str
    line: int | None


@dataclass(eq=False)
class Run(Drawable):
    backend: str
    results: list[Any]
    args: list[Any]
    output: str = ""
    faults: list[Fault] = field(default_factory=list)
    compile_seconds: float = 0.0
    run_seconds: float = 0.0
    facts: dict[str, Any] = field(default_factory=dict)
    """What only one back end knows, such as the device's name or XLA's fusion count."""
