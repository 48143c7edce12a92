"""What the upper layers supply to the lower ones, which may not import them.

A result draws itself, and a run tells its memory traffic. `workbench/__init__.py` fills in the
functions that do so, and each loads its layer on first use.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from anywidget import AnyWidget


class Renderer(Protocol):
    """What draws results. The module `workbench.views` is one."""

    def widget_of(self, subject: object, *args: Any, **options: Any) -> AnyWidget: ...

    def save_picture(self, subject: object, path: str | Path, **options: Any) -> None: ...

    def mimebundle_of(self, subject: object) -> dict[str, Any]: ...


renderer: Callable[[], Renderer]
traffic_of: Callable[..., Any]
