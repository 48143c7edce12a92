"""Lets results draw themselves in a notebook without their layer importing the views."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench import wiring

if TYPE_CHECKING:
    from anywidget import AnyWidget


class Drawable:
    """A result that has a view. `workbench.views` registers one for each subclass.

    The subclass's `repr` is its text form, and must tell its content.
    """

    def view(self, **controls: Any) -> AnyWidget:
        """This object as an ipywidget. Keywords give its controls their first values."""
        return wiring.renderer().widget_of(self, **controls)

    def save_picture(self, path: Path | str, **controls: Any) -> None:
        """Writes this object's picture to a `.svg` or `.png` file."""
        wiring.renderer().save_picture(self, path, **controls)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        return wiring.renderer().mimebundle_of(self)
