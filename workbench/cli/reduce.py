import argparse
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbench.cli import inputs
from workbench.cli.answer import FINDING, FINE, UNKNOWN, Answer
from workbench.cli.flags import with_flags
from workbench.cli.verdict import add_search, lowered
from workbench.errors import WorkbenchError
from workbench.wording import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_file(parser)
    inputs.add_pipeline(parser)
    inputs.add_launch(parser)
    add_search(parser)
    parser.add_argument(
        "--out", type=Path, metavar="OUT.mlir", help="for the lit test; by default it is printed"
    )


def run(options: argparse.Namespace) -> Answer:
    return inputs.for_each_program(options, lambda loaded: _reduce(loaded, options))


def _reduce(loaded: Any, options: argparse.Namespace) -> Answer:
    from workbench.program import ReducedProgram
    from workbench.triage.case import sighting_of
    from workbench.triage.reducer import reduce

    trace, left_out = lowered(loaded, options)
    args, launch = inputs.arguments_of(options), inputs.launch_of(options)
    search = {"on": inputs.backends_of(options), "seed": options.seed, "effort": options.effort}
    report = None
    with suppress(*[WorkbenchError] * bool(trace.failure)):  # a pass can fail on what cannot run
        report = trace.check(*args, **launch, **search)
    found = report if report and report.verdict == "differs" else trace.failure
    if not found:
        assert report
        verdict, summary = report.verdict, report.summary
        if left_out:
            verdict, summary = "unknown", f"unknown: {left_out}"
        said = with_flags(f"There is nothing to reduce. The verdict is {summary}")
        status = FINE if verdict == "same" else UNKNOWN
        return Answer("", {"verdict": verdict, "summary": summary}, status, said)
    sighting, on_smaller = sighting_of(found), None if options.json else _say_size
    if on_smaller:
        on_smaller(sighting.case)
    small = ReducedProgram(reduce(sighting, timeout=options.timeout, on_smaller=on_smaller))
    if options.out:
        small.save_reproducer(options.out)
    if options.html:
        small.lower().save_html(options.html)
    names = ("summary", "finding", "pipeline", "interrupted", "reproducer")
    facts = {name: getattr(small, name) for name in names}
    said = with_flags(f"{small.finding}\n{small.summary}")
    if options.out:
        return Answer(f"{said} The test is {options.out}.", facts, FINDING)
    return Answer(small.reproducer, facts, FINDING, said)


def _say_size(case: Any) -> None:
    with suppress(OSError):
        print(f"Reducing: {counted(case.op_count, 'op')}", file=sys.stderr, flush=True)
