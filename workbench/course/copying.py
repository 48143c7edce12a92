"""The user's own copy of the course."""

import os
from pathlib import Path

from workbench.user_files import write_output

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
        if original.is_file() and not os.path.lexists(copy := folder / original.name):
            write_output(copy, original.read_bytes())  # whole or not at all, even on a full disk
    return folder / _MAP
