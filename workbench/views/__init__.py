"""Results as widgets and as static pictures. No compiler logic lives here."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench.errors import WorkbenchError
from workbench.user_files import write_output
from workbench.views.base import View
from workbench.views.kit.discovery import view_of

if TYPE_CHECKING:
    from workbench.views.kit.widget import ViewWidget


def widget_of(subject: object, *args: Any, **options: Any) -> ViewWidget:
    return _widget(view_of(subject, *args, **options))


def mimebundle_of(subject: object) -> dict[str, Any]:
    """Its text form, a picture for readers with no kernel, and its widget."""
    view = view_of(subject)
    if type(view) is View:
        return {"text/plain": repr(subject)}
    bundle: dict[str, Any] = _widget(view)._repr_mimebundle_()[0]
    return bundle


def save_picture(subject: object, path: str | Path, **options: Any) -> None:
    from workbench.views.kit.picture import picture_bytes

    path = Path(path)
    if path.suffix.lower() not in (".svg", ".png"):
        raise WorkbenchError(f"{path} must end in .svg or .png.")
    content = picture_bytes(view_of(subject, **options).picture(**options), path.suffix.lower())
    if content is None:
        raise WorkbenchError(f"This {type(subject).__name__} has no {path.suffix} picture.")
    write_output(path, content)


def _widget(view: View[Any]) -> ViewWidget:
    from workbench.views.kit.widget import ViewWidget

    return ViewWidget(view)
