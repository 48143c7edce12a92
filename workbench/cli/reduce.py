import argparse
from pathlib import Path
from typing import Any

from workbench.cli import inputs
from workbench.cli.answer import FINDING, FINE, UNKNOWN, Answer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_file(parser)
    inputs.add_pipeline(parser)
    inputs.add_launch(parser)
    parser.add_argument(
        "--out", type=Path, metavar="OUT.mlir", help="for the lit test; by default it is printed"
    )


def run(options: argparse.Namespace) -> Answer:
    return inputs.for_each_program(options, lambda loaded: _reduce(loaded, options))


def _reduce(loaded: Any, options: argparse.Namespace) -> Answer:
    trace = inputs.trace_of(loaded, options)
    args, launch = inputs.arguments_of(options), inputs.launch_of(options)
    found = trace.failure or trace.check(*args, on=inputs.backends_of(options), **launch)
    if not trace.failure and found.verdict != "differs":
        status = FINE if found.verdict == "same" else UNKNOWN
        said = f"There is nothing to reduce. The verdict is {found.summary}"
        return Answer("", {"verdict": found.verdict, "summary": found.summary}, status, said)
    small = found.reduce()
    if options.out:
        small.save_reproducer(options.out)
    if options.html:
        small.lower().save_html(options.html)
    facts = {
        "summary": small.summary,
        "finding": small.finding,
        "pipeline": small.pipeline,
        "interrupted": small.interrupted,
        "reproducer": small.reproducer,
    }
    said = f"{small.finding}\n{small.summary}"
    if options.out:
        return Answer(f"{said} The test is {options.out}.", facts, FINDING)
    return Answer(small.reproducer, facts, FINDING, said)
