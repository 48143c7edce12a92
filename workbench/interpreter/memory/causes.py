"""Why elements in memory are undefined. Each has a one-byte note, which is 0 if it is defined."""

from workbench.runs.result import Fault

NEVER_WRITTEN = 1
_EXACT, _ROOM = 64, 127


class Causes(dict[int, Fault]):
    """The faults that a run's notes stand for.

    An odd note means that a read has something to report or to add: the element was never
    written, or a copy into it is still in flight.
    """

    def __init__(self) -> None:
        self._notes: dict[object, int] = {}

    def note_for(self, cause: Fault) -> int:
        """Once there are many causes, one stands for others of its line, and then of its kind."""
        is_unread = cause.kind in ("uninitialized", "race") and not cause.buffer
        kind = (cause.kind, is_unread)
        keys = [cause.message, (cause.line, kind, cause.buffer and cause.buffer.name), kind]
        enough = 1 + (len(self) >= _EXACT) + (len(self) >= _ROOM - 8)
        if (note := next(filter(None, map(self._notes.get, keys[:enough])), None)) is None:
            self[note := 2 * len(self) + 2 + is_unread] = cause
            for key in keys:
                self._notes.setdefault(key, note)
        return note
