"""The lessons that ship with the package, as their own notebooks describe them."""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from workbench.errors import WorkbenchError

MAP = "00-map.ipynb"
_PACKAGE = Path(__file__).parents[1]
# A wheel carries the notebooks inside the package; in a checkout they stand beside it.
NOTEBOOKS = (_PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent) / "notebooks"


@dataclass(frozen=True)
class Lesson:
    path: Path
    number: str
    """As its heading gives it: `3`, or `8a`."""
    title: str
    exercises: tuple[str, ...]


@cache
def all_lessons() -> tuple[Lesson, ...]:
    return tuple(
        _lesson(path) for path in sorted(NOTEBOOKS.glob("[0-9]*.ipynb")) if path.name != MAP
    )


def _lesson(path: Path) -> Lesson:
    heading = cells_of(path, "markdown")[0].partition("\n")[0]
    number, _, title = heading.removeprefix("# ").partition(". ")
    names = re.findall(r'wb\.exercise\("([\w-]+)"\)', "\n".join(cells_of(path, "code")))
    return Lesson(path, number, title, tuple(dict.fromkeys(names)))


def cells_of(path: Path, kind: str) -> tuple[str, ...]:
    """The text of each `code` or `markdown` cell of a notebook."""
    try:
        cells = json.loads(path.read_bytes())["cells"]
        return tuple("".join(cell["source"]) for cell in cells if cell["cell_type"] == kind)
    except OSError as error:
        raise WorkbenchError(f"Cannot read {path}: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise WorkbenchError(f"{path}:{error.lineno}: not a notebook: {error.msg}.") from None
    except (ValueError, LookupError, TypeError):
        raise WorkbenchError(f"{path} is not a notebook.") from None
