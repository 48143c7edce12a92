"""Takes a user's code to the worker, and brings back its traceback without our own frames."""

import linecache
import marshal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle

from workbench.errors import WorkbenchError

_OUR_FILES = str(Path(__file__).parents[2]) + "/"
_SHOWN_FRAMES = 12


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop its file's name
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def frozen(code: Any) -> bytes:
    """A function with all that it uses, as it is now, for `pickle.loads` in the worker."""
    buffer = BytesIO()
    _Pickler(buffer).dump(code)
    return buffer.getvalue()


@dataclass(frozen=True)
class Raised:
    exception: str
    frames: tuple[tuple[str, int, str], ...]

    def traceback(self) -> str:
        """In the caller, since only it has the text of a notebook's cells."""
        lines = ["Traceback (most recent call last):"]
        for file, line, function in self.frames:
            is_cell = "ipykernel_" in file or file.startswith("<ipython")
            where = "Your cell" if is_cell else f'File "{file}"'
            lines.append(f"  {where}, line {line}, in {function}")
            if source := linecache.getline(file, line).strip():
                lines.append(f"    {source}")
        return "\n".join([*lines, self.exception])


class UserCodeFailed(WorkbenchError):
    def __init__(self, raised: Raised, line: int | None) -> None:
        super().__init__(raised.exception.partition("\n")[0], line)
        self.raised = raised


@contextmanager
def blamed_on_user(line: int | None = None) -> Iterator[None]:
    """`line` is that of the op being worked on."""
    try:
        yield
    except WorkbenchError:
        raise
    except (Exception, SystemExit) as error:
        frames = [
            (frame.filename, frame.lineno or 0, frame.name)
            for frame in traceback.extract_tb(error.__traceback__)
            if not frame.filename.startswith(_OUR_FILES)
        ]
        exception = "".join(traceback.format_exception_only(error)).strip()
        raise UserCodeFailed(Raised(exception, tuple(frames[-_SHOWN_FRAMES:])), line) from None
