"""The `workbench` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import errno
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from workbench.cli.answer import Answer
from workbench.errors import WorkbenchError

_COMMANDS = {
    "lab": "open JupyterLab on your own copy of the course",
    "lower": "list the stages of a pipeline and what each pass said",
    "run": "run a program, and print what it prints and returns",
    "check": "run every stage and name the first pass that changes the answer, in one file or many",
    "reduce": "shrink a wrong answer, a fault or a crash, and write it as a lit test",
    "layout": "draw an XeGPU layout or slice",
    "grade": "run a folder of learners' notebooks, and list the exercises that each has passed",
    "doctor": "say which MLIR and back ends were found",
}
_EPILOG = "Exit status: 0 fine; 1 a finding; 2 unusable input; 3 unknown."


def parse_arguments(argv: Sequence[str]) -> argparse.Namespace:
    words = _with_values_attached(argv)
    parser = argparse.ArgumentParser(prog="workbench", epilog=_EPILOG)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, epilog=_EPILOG)
        command.add_argument("--json", action="store_true", help="give the facts as JSON")
        if words[:1] == [name]:  # the others' imports would only slow this one down
            import_module(f"workbench.cli.{name}").add_arguments(command)
    options, unknown = parser.parse_known_args(words)
    if "paths" in options:  # argparse takes only the paths that stand together
        options.paths += [word for word in unknown if not word.startswith("-")]
        unknown = [word for word in unknown if word.startswith("-")]
    if unknown:
        advice = " Passes go in one argument, as in -p '--cse --sccp'." * ("pipeline" in options)
        parser.error(f"unrecognized arguments: {' '.join(unknown)}.{advice}")
    return options


def main(argv: Sequence[str] | None = None) -> int:
    options = parse_arguments(sys.argv[1:] if argv is None else argv)
    try:
        answer: Answer = import_module(f"workbench.cli.{options.command}").run(options)
    except WorkbenchError as error:
        answer = Answer.of_error(error)
    except OSError as error:
        said = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        said = said or str(error)
        if error.errno == errno.ENOSPC or "temporary directory" in said:
            said += ". Free some disk space, or set TMPDIR to a folder that has room."
        answer = Answer.of_error(WorkbenchError(said))
    except MemoryError:
        answer = Answer.of_error(WorkbenchError("This needs more memory than there is."))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    try:
        answer.print(as_json=options.json)
    except WorkbenchError as error:
        answer = Answer.of_error(error)
        answer.print(as_json=False)
    return answer.status


def _with_values_attached(words: Sequence[str]) -> list[str]:
    """argparse would take the value of `-p --cse` or `--arg -1e5` for a flag."""
    attached: list[str] = []
    for word in words:
        if attached and attached[-1] in ("-p", "--pipeline", "--arg") and word.startswith("-"):
            attached[-1] += f"={word}"
        else:
            attached.append(word)
    return attached
