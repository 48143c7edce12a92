"""Writes the user's output files, and keeps any of them from replacing a file read as input."""

import filecmp
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from workbench.errors import WorkbenchError

# An input is known by its path, which outlasts saving it in an editor, and by its identity, which
# outlasts renaming it and is all that standard input has.
_input_paths: set[Path] = set()
_input_identities: set[tuple[int, ...]] = set()


def protect_input(source: Path | IO[Any]) -> None:
    """Notes that this path or open file is read as input, so that no output replaces it."""
    with suppress(OSError, ValueError, TypeError, AttributeError):  # it is not on disk, or unnamed
        status = source.stat() if isinstance(source, Path) else os.fstat(source.fileno())
        if stat.S_ISREG(status.st_mode):
            _input_identities.add(_identity(status))
            path = source if isinstance(source, Path) else Path(source.name)
            _input_paths.add(path.resolve(strict=True))


def input_paths() -> list[Path]:
    """Those that this process has read, for another process to protect too."""
    return list(_input_paths)


def refuse_input(path: Path | str) -> None:
    """Raises if `path` is a file that was read as input, or a link to one."""
    if _is_input(Path(path)):
        raise WorkbenchError(
            f"{path} was read as input, so it is not overwritten. Choose another name."
        )


def write_output(path: Path | str, content: str | bytes) -> None:
    """Writes a file for the user. See `output_file`."""
    with output_file(path) as draft:
        draft.write_bytes(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )


@contextmanager
def output_file(path: Path | str) -> Iterator[Path]:
    """Gives a new path to write to, which takes the place of `path` once the block succeeds.

    So a failed write leaves the earlier file whole. An input is never replaced, though it is no
    error to write what it already holds, as a notebook does that is run twice.
    """
    try:
        if Path(path).exists() and not Path(path).is_file():  # such as /dev/stdout
            yield Path(path)
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".workbench-{secrets.token_hex(8)}{target.suffix}")
        try:
            yield draft
            if not target.exists():
                _input_paths.discard(target)
            elif _is_input(target) and filecmp.cmp(draft, target, shallow=False):
                return
            else:
                refuse_input(path)
                target.open("ab").close()  # a rename would also replace a read-only file
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise WorkbenchError(f"Cannot write {path}: {error.strerror}.") from None


def _is_input(path: Path) -> bool:
    return _identity_at(path) in {*_input_identities, *map(_identity_at, [*_input_paths])} - {None}


def _identity_at(path: Path) -> tuple[int, ...] | None:
    try:
        return _identity(path.stat())
    except OSError:
        return None


def _identity(status: os.stat_result) -> tuple[int, ...]:
    """The size and time tell a file from a later one that got its inode number."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns
