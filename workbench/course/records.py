"""The small JSON files that a copy of the course keeps. Each holds a version and one table."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.user_files import write_output

_VERSION = 1


def read_record(path: Path, table: str) -> dict[str, str]:
    """The table of that name, which is empty if there is no such file."""
    if not path.exists():
        return {}
    try:
        record = json.loads(path.read_bytes())
        if record["version"] > _VERSION:
            raise WorkbenchError(f"{path} is from a newer workbench. Upgrade to use it.")
        return dict(record[table].items())
    except OSError as error:
        raise WorkbenchError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise WorkbenchError(f"{path} is damaged ({error}). Repair or delete it.") from None


@contextmanager
def updating_record(path: Path, table: str) -> Iterator[dict[str, str]]:
    """Gives the table to change, and saves it. Other kernels wait their turn."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        before = read_record(path, table)
        after = dict(before)
        try:
            yield after
        finally:  # what was done before an error is still done
            if after != before:
                write_output(path, json.dumps({"version": _VERSION, table: after}, indent=1) + "\n")
    finally:
        os.close(folder)
