import argparse
from pathlib import Path
from typing import Any

from workbench.cli import inputs
from workbench.cli.answer import FINDING, FINE, UNDEFINED, Answer
from workbench.cli.flags import with_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_file(parser)
    inputs.add_launch(parser)
    parser.add_argument("-p", "--pipeline", help="lower it first, and run the last stage")
    parser.add_argument("--opt", metavar="PATH", help="your own *-opt tool, to read and lower it")
    parser.add_argument(
        "--bundle", type=Path, metavar="OUT.zip", help="save the GPU run, to run it elsewhere"
    )


def run(options: argparse.Namespace) -> Answer:
    return inputs.for_each_program(options, lambda loaded: _run(loaded, options))


def _run(loaded: Any, options: argparse.Namespace) -> Answer:
    trace = inputs.trace_of(loaded, options, default="")
    if trace.failure:
        message = with_flags(trace.failure.message)
        return Answer("", {"failure": message}, FINDING, message)
    program, args, launch = trace[-1], inputs.arguments_of(options), inputs.launch_of(options)
    if options.bundle:
        path = program.save_bundle(options.bundle, *args, **launch)
        return Answer(f"On a machine with a GPU, run: python {path}", {"bundle": str(path)})
    backends = inputs.backends_of(options) or ["interpreter"]
    if len(backends) > 1:
        beside = program.run(*args, on=backends, **launch)
        facts = {"agree": beside.agree, "runs": [_facts(each) for each in beside.runs]}
        is_fine = beside.agree and not any(each.faults for each in beside.runs)
        return Answer(with_flags(repr(beside)), facts, FINE if is_fine else FINDING)
    done = program.run(*args, on=backends[0], **launch)
    complaint = with_flags("\n".join(map(repr, done.faults)))
    return Answer(_text(done), _facts(done), FINDING if done.faults else FINE, complaint)


def _text(done: Any) -> str:
    """As `mlir-runner` has it: what was printed, then what was returned."""
    lines = [done.output.removesuffix("\n")] if done.output else []
    lines += map(_shown, _masked(done, "result"))
    if not lines and not done.faults:  # a kernel's answer is in its arguments
        lines = [
            f"argument {index} afterwards:\n{_shown(value)}"
            for index, value in enumerate(_masked(done, "arg"))
        ]
    return "\n".join(lines)


def _masked(done: Any, kind: str) -> list[Any]:
    """The results or the arguments, as masked arrays where some element is undefined."""
    import numpy as np

    values = list(done.results if kind == "result" else done.args)
    for index, value in enumerate(values):
        if np.any(mask := done.undefined.get((kind, index))):
            values[index] = np.ma.masked_array(value, mask)
        elif isinstance(value, float):  # or else `json` would take it as it is, even a NaN
            values[index] = np.asarray(value)
    return values


def _shown(value: Any) -> str:
    import numpy as np

    if not np.ma.is_masked(value):
        return str(value)
    cells = np.where(value.mask, UNDEFINED, np.vectorize(str)(value.data))
    return np.array2string(cells, formatter={"all": str})


def _facts(done: Any) -> dict[str, Any]:
    faults = [
        {"kind": f.kind, "message": with_flags(f.message), "line": f.line} for f in done.faults
    ]
    return {
        "on": done.backend,
        "results": _masked(done, "result"),
        "args": _masked(done, "arg"),
        "output": done.output,
        "faults": faults,
    }
