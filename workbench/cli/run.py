import argparse
from pathlib import Path
from typing import Any

from workbench.cli import inputs
from workbench.cli.answer import FINDING, FINE, Answer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_file(parser)
    inputs.add_launch(parser)
    parser.add_argument("-p", "--pipeline", help="lower it first, and run the last stage")
    parser.add_argument(
        "--bundle", type=Path, metavar="OUT.zip", help="save the GPU run, to run it elsewhere"
    )


def run(options: argparse.Namespace) -> Answer:
    return inputs.for_each_program(options, lambda loaded: _run(loaded, options))


def _run(loaded: Any, options: argparse.Namespace) -> Answer:
    trace = inputs.trace_of(loaded, options, default="")
    if trace.failure:
        return Answer("", {"failure": trace.failure.message}, FINDING, trace.failure.message)
    program, args, launch = trace[-1], inputs.arguments_of(options), inputs.launch_of(options)
    if options.bundle:
        path = program.save_bundle(options.bundle, *args, **launch)
        return Answer(f"On a machine with a GPU, run: python {path}", {"bundle": str(path)})
    backends = inputs.backends_of(options) or ["interpreter"]
    if len(backends) > 1:
        beside = program.run(*args, on=backends, **launch)
        facts = {"agree": beside.agree, "runs": [_facts(each) for each in beside.runs]}
        is_fine = beside.agree and not any(each.faults for each in beside.runs)
        return Answer(repr(beside), facts, FINE if is_fine else FINDING)
    done = program.run(*args, on=backends[0], **launch)
    complaint = "\n".join(f"{fault.kind}: {fault.message}" for fault in done.faults)
    return Answer(_text(done), _facts(done), FINDING if done.faults else FINE, complaint)


def _text(done: Any) -> str:
    """As `mlir-runner` has it: what was printed, then what was returned."""
    lines = [done.output.removesuffix("\n")] if done.output else []
    lines += map(str, done.results)
    if not lines and not done.faults:  # a kernel's answer is in its arguments
        lines = [f"argument {index} afterwards:\n{value}" for index, value in enumerate(done.args)]
    return "\n".join(lines)


def _facts(done: Any) -> dict[str, Any]:
    faults = [{"kind": f.kind, "message": f.message, "line": f.line} for f in done.faults]
    return {
        "on": done.backend,
        "results": done.results,
        "args": done.args,
        "output": done.output,
        "faults": faults,
    }
