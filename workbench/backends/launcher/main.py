"""The launcher's command line."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from .archive import Archive, BadArchive, read, write
from .cuda import NoDevice


def launch(bundle: str | Path, result: str | Path | None = None) -> tuple[Path, Archive]:
    """Runs the bundle, and writes what came of it to `result` or beside the bundle."""
    archive = read(bundle, "bundle")
    path = Path(result or Path(bundle).with_suffix(".result.zip"))
    if path.exists() and path.samefile(bundle):
        raise BadArchive(f"The result would replace the bundle {bundle}. Give another path.")
    try:
        run = import_module(f".{archive.kind}", __package__).run
    except (ModuleNotFoundError, AttributeError, TypeError):
        raise BadArchive(f"{bundle} is of an unknown kind, {archive.kind}.") from None
    try:
        outcome = Archive("result", archive.kind, run(archive.content))
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise BadArchive(f"{bundle} is damaged: {error!r}") from None
    write(path, outcome)
    return path, outcome


def main(arguments: Sequence[str] | None = None) -> int:
    """With no arguments given, runs the bundle that this code is inside."""
    parser = argparse.ArgumentParser(description="Runs an MLIR Workbench bundle on this GPU.")
    parser.add_argument("bundle")
    parser.add_argument("result", nargs="?", help="default: NAME.result.zip beside the bundle")
    options = parser.parse_args(sys.argv if arguments is None else arguments)
    try:
        path, outcome = launch(options.bundle, options.result)
    except (BadArchive, NoDevice, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    for _, message, _ in outcome.content["faults"]:
        print(message, file=sys.stderr)
    print(f"Ran on {outcome.content['facts']['device']}. Load {path} with workbench.load_run.")
    return 1 if outcome.content["faults"] else 0
