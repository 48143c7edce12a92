"""What a program and a trace share: both open in the stepper."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from workbench.drawable import Drawable

if TYPE_CHECKING:
    from anywidget import AnyWidget

    from workbench.runs.request import Externals, Sizes


class Steppable(Drawable):
    def view(
        self,
        *args: Any,
        stage: int | None = None,
        line: int | None = None,
        value: str | None = None,
        pane: str | None = None,
        entry: str | None = None,
        grid: Sizes | None = None,
        block: Sizes | None = None,
        level: str | None = None,
        lanes: int | None = None,
        watch: str | Sequence[str] | None = None,
        timeout: float | None = None,
        externals: Externals | None = None,
        **controls: Any,
    ) -> AnyWidget:
        """The stepper, opened at a `stage`, `line`, `value` or `pane`.

        Its runs take the arguments and the options from `entry` on, which are those of `run`.
        Other keywords give the controls of the open pane their first values.
        """
        from workbench.views import widget_of

        options: dict[str, Any] = {"stage": stage, "line": line, "value": value, "pane": pane}
        options |= {"entry": entry, "grid": grid, "block": block, "level": level, "lanes": lanes}
        options |= {"watch": watch, "timeout": timeout, "externals": externals}
        given = {name: each for name, each in options.items() if each is not None}
        return widget_of(self, *args, **given, **controls)
