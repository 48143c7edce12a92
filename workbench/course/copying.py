"""The user's own copy of the course."""

from contextlib import suppress
from pathlib import Path

COURSE_FOLDER = "mlir-course"
_MAP = "00-map.ipynb"
_PACKAGE = Path(__file__).parents[1]
# A wheel carries the notebooks inside the package; in a checkout they stand beside it.
_NOTEBOOKS = (_PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent) / "notebooks"


def copy_course(folder: Path | str = COURSE_FOLDER) -> Path:
    """Adds the lessons that `folder` lacks and gives the path of the map. It overwrites nothing."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for original in _NOTEBOOKS.iterdir():
        if original.is_file():
            with suppress(FileExistsError), (folder / original.name).open("xb") as copy:
                copy.write(original.read_bytes())
    return folder / _MAP
