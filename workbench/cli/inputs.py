"""The arguments that several commands share, and reading what they name."""

import argparse
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from workbench.cli.answer import Answer, say, worst_status
from workbench.errors import WorkbenchError
from workbench.ir.native.worker import warm_up
from workbench.user_files import protect_input, refuse_input

_OUTPUTS = ("html", "reproducer", "bundle", "out")
"""The options that name a file to write about one program."""


def add_file(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="IR text or bytecode; - reads standard input")
    add_reading(parser)


def add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--part", type=int, metavar="N", help="only program N of a // ----- file")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="for each pass or run")


def add_pipeline(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-p", "--pipeline", help="the passes; by default those of the RUN line")
    parser.add_argument("--script", type=Path, metavar="FILE", help="a transform script")
    parser.add_argument("--opt", metavar="PATH", help="your own *-opt tool, to run the passes")
    parser.add_argument("--html", type=Path, metavar="OUT", help="write the stepper as one page")


def add_launch(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--entry", help="the function or kernel to run")
    parser.add_argument("--on", action="append", default=[], help="interpreter, cpu or gpu")
    parser.add_argument("--grid", type=sizes, metavar="X,Y,Z", help="workgroups")
    parser.add_argument("--block", type=sizes, metavar="X,Y,Z", help="threads of a workgroup")
    parser.add_argument("--level", choices=["workgroup", "subgroup", "lane"])
    parser.add_argument("--lanes", type=int, help="in a subgroup, where the kernel does not say")
    parser.add_argument(
        "--arg",
        action="append",
        default=[],
        metavar="X.npy",
        help="the next argument, as a .npy file or a number; with none, seeded ones are made",
    )


def sizes(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[(\[]?\s*\d+(\s*[,x× ]\s*\d+)*,?\s*[)\]]?", text):
        raise argparse.ArgumentTypeError(f"{text} is not a list of sizes such as 4x8 or 1,8,1")
    return tuple(map(int, re.findall(r"\d+", text)))


def programs_in(file: str, opt: str | None, name: str | None = None) -> Sequence[Any]:
    """The programs of a file, each parsed when it is picked. A log gives one trace."""
    warm_up()  # it starts while we import the rest
    from workbench.loading import Programs, load

    if file == "-":
        loaded = load(sys.stdin.buffer, name="<stdin>", opt=opt)
    else:
        loaded = load(Path(file), name=name, opt=opt)
    return loaded if isinstance(loaded, Programs) else [loaded]


def part_of(programs: Sequence[Any], part: int, file: str) -> Any:
    if not 0 <= part < len(programs):
        raise WorkbenchError(f"{file} has parts 0 to {len(programs) - 1}.")
    return programs[part]


def outputs_of(options: argparse.Namespace) -> list[Path]:
    return [path for name in _OUTPUTS if (path := getattr(options, name, None))]


def refuse_inputs_as_outputs(options: argparse.Namespace, outputs: Sequence[Path]) -> None:
    """Writing would refuse them too, but only after the work is done."""
    named = [getattr(options, "script", None), getattr(options, "opt", None)]
    for name in filter(None, [*named, *getattr(options, "arg", ())]):
        protect_input(Path(name))
    for path in outputs:
        refuse_input(path)


def for_each_program(options: argparse.Namespace, answer: Callable[[Any], Answer]) -> Answer:
    programs = programs_in(options.file, getattr(options, "opt", None))
    refuse_inputs_as_outputs(options, outputs_of(options))
    if options.part is not None:
        return answer(part_of(programs, options.part, options.file))
    if len(programs) == 1:
        return answer(programs[0])
    if outputs_of(options):
        raise WorkbenchError(f"{options.file} holds several programs; pick one with --part N.")
    answers = []
    for index in range(len(programs)):
        if index and not options.json:
            say("// -----")
        try:
            answers.append(answer(programs[index]))
        except WorkbenchError as error:
            answers.append(Answer.of_error(error))
        if not options.json:
            answers[-1].print(as_json=False)
    status = worst_status(each.status for each in answers)
    return Answer("", {"programs": [each.facts for each in answers]}, status)


def trace_of(loaded: Any, options: argparse.Namespace, default: Any = None) -> Any:
    from workbench.trace import Trace

    pipeline = default if options.pipeline is None else options.pipeline
    if isinstance(loaded, Trace):  # a dump log
        if not pipeline:
            return loaded
        raise WorkbenchError(
            f"{loaded[0].stage.name} is a log of a lowering, so it takes no pipeline."
        )
    script, opt = getattr(options, "script", None), getattr(options, "opt", None)
    trace = loaded.lower(pipeline, script=script, opt=opt, timeout=options.timeout)
    if trace.failure and trace.failure.kind == "interrupted":
        raise KeyboardInterrupt
    return trace


def launch_of(options: argparse.Namespace) -> dict[str, Any]:
    names = ("entry", "grid", "block", "level", "lanes", "timeout")
    return {name: getattr(options, name) for name in names}


def backends_of(options: argparse.Namespace) -> list[str]:
    return [name for names in options.on for name in names.split(",")]


def arguments_of(options: argparse.Namespace) -> list[Any]:
    return [_argument(text) for text in options.arg]


def _argument(text: str) -> Any:
    import numpy as np

    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)
    if re.fullmatch(r"[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|inf|nan)", text):
        return float(text)
    if text in ("true", "false"):
        return text == "true"
    try:
        with Path(text).open("rb") as file:
            protect_input(file)
            return np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise WorkbenchError(f"--arg {text} is not a .npy file of numbers: {error}") from None
