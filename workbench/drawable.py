"""Lets results draw themselves in a notebook without their layer importing the views."""

from importlib import import_module
from typing import Any


class Drawable:
    """A result that has a view. `workbench.views` registers one for each subclass.

    The subclass's `repr` is its text form, and must tell its content.
    """

    def view(self, *args: Any, **options: Any) -> Any:
        """This object as an ipywidget."""
        return import_module("workbench.views").widget_of(self, *args, **options)

    def save_picture(self, path: Any, **options: Any) -> None:
        """Writes this object's picture to a `.svg` or `.png` file."""
        import_module("workbench.views").save_picture(self, path, **options)

    def _repr_mimebundle_(self, **_: Any) -> Any:
        return import_module("workbench.views").mimebundle_of(self)
