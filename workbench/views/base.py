"""What every view is: it answers a front end's questions, and knows nothing of who carries them."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Generic, TypeVar

from workbench.errors import WorkbenchError
from workbench.views.blocks import Text, ViewBlock
from workbench.views.kit.options import check_options

_Subject = TypeVar("_Subject")
_Method = TypeVar("_Method", bound=Callable[..., Any])


def answers(method: _Method) -> _Method:
    """Marks a method of a view as one that its front end may call."""
    method.answers = True  # type: ignore[attr-defined]
    return method


def answers_slowly(method: _Method) -> _Method:
    """As `answers`, for long work. Other questions are answered while it runs."""
    method.is_slow = True  # type: ignore[attr-defined]
    return answers(method)


class View(Generic[_Subject]):
    shows: ClassVar[tuple[str, ...]] = ()
    """The names of the classes that it draws."""
    front: ClassVar[str] = "drawing"
    """The file of extensions/src/fronts that shows it."""

    def __init__(self, subject: _Subject, /, **options: Any) -> None:
        check_options(self.draw, options)
        self.subject = subject
        self.options = options
        self.notify: Callable[[], None] = lambda: None
        """Tells the front end that the subject has changed. Any thread may call it."""

    def _draw(self) -> ViewBlock:
        return Text(repr(self.subject), mono=True)

    # Loosely typed, since each view takes its own controls as keywords.
    draw: Callable[..., ViewBlock] = _draw

    def text(self) -> str:
        """What a notebook keeps for readers with no kernel."""
        return repr(self.subject)

    def picture(self, **options: Any) -> ViewBlock | None:
        """The blocks whose grids and charts make the static picture."""
        return self.draw(**options)

    def state(self) -> dict[str, Any]:
        """What the front end and Python may both change, with its first values."""
        return {"controls": {}}

    def accept(self, name: str, value: Any) -> Any:
        """The value that a part of the state takes when someone sets it to `value`."""
        return value

    def opening(self, state: dict[str, Any]) -> Iterable[tuple[str, dict[str, Any]]]:
        """What its front end will ask first: each method, with its parameters."""
        return [("drawing", state)]

    @answers
    def drawing(self, controls: dict[str, Any]) -> ViewBlock:
        check_options(self.draw, controls)
        return self.draw(**self.options | controls)

    def is_slow(self, method: str) -> bool:
        return getattr(getattr(self, method, None), "is_slow", False)

    def answer(self, method: str, parameters: dict[str, Any]) -> dict[str, Any]:
        """The reply to a front end: a `result`, or an `error` to show."""
        found = getattr(self, method, None)
        if found is None or not getattr(found, "answers", False):
            return {"error": f"This view does not answer {method!r}."}
        try:
            return {"result": found(**parameters)}
        except WorkbenchError as error:
            return {"error": error.message}
