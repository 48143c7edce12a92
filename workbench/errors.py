"""The one exception that users are meant to see."""


class WorkbenchError(Exception):
    """Input that cannot be used. The message names the cause, and the line where there is one."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.line = line

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback, which would only list our own frames."""
        return f"{type(self).__name__}: {self.message}".splitlines()
