"""The user's own copy of the course, kept up to date without touching their edits."""

import os
from collections.abc import Iterator
from hashlib import sha256
from itertools import count
from pathlib import Path

from workbench.course.lessons import MAP, NOTEBOOKS
from workbench.course.records import read_record, updating_record
from workbench.user_files import write_output

COURSE_FOLDER = "mlir-course"
_COPIED = ".copied.json"
"""For each file that was written to the folder, the digest of what it then held."""
_UNRECORDED = Path(__file__).with_name("unrecorded_copies.txt")
"""The digests of the notebooks that releases copied without keeping that record."""


def copy_course(folder: Path | str = COURSE_FOLDER) -> Path:
    """Brings the course in `folder` up to date, and gives the path of its newest map.

    It adds the lessons that are missing, and replaces only those that are still byte for byte as
    they were copied. A changed lesson goes beside an edited one, as `NAME.new.ipynb`.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with updating_record(folder / _COPIED, "copied") as copied:
        places = {each.name: _update(each, folder, copied) for each in NOTEBOOKS.glob("*.ipynb")}
    return places[MAP] if places[MAP].exists() else folder / MAP


def offered_lessons(folder: Path) -> list[str]:
    """The names of the changed lessons that stand beside edited ones, and are still untouched."""
    copied = read_record(folder / _COPIED, "copied")
    offers = (name for name in sorted(copied) if not (NOTEBOOKS / name).exists())
    return [name for name in offers if _digest_at(folder / name) == copied[name]]


def _update(original: Path, folder: Path, copied: dict[str, str]) -> Path:
    """Returns where the user has this version of the notebook, or had it and deleted it."""
    content = original.read_bytes()
    digest = sha256(content).hexdigest()
    for copy in _places_for(folder / original.name):
        found, recorded = _digest_at(copy), copied.get(copy.name)
        is_missing = not os.path.lexists(copy)
        if found == digest or (
            recorded == digest and not (is_missing and copy.name == original.name)
        ):
            break
        if is_missing or (found and (found == recorded or found in _unrecorded_digests())):
            write_output(copy, content)  # whole or not at all, even on a full disk
            break
    copied[copy.name] = digest
    return copy


def _places_for(copy: Path) -> Iterator[Path]:
    yield copy
    yield copy.with_suffix(".new.ipynb")
    yield from (copy.with_suffix(f".new{number}.ipynb") for number in count(2))


def _digest_at(path: Path) -> str | None:
    """`None` unless it is a plain file: what a link leads to is not ours to replace."""
    is_plain = path.is_file() and not path.is_symlink()
    return sha256(path.read_bytes()).hexdigest() if is_plain else None


def _unrecorded_digests() -> list[str]:
    return _UNRECORDED.read_text(encoding="utf-8").split()
