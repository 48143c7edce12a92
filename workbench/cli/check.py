import argparse
from pathlib import Path
from typing import Any

from workbench.cli import inputs
from workbench.cli.answer import FINDING, FINE, UNKNOWN, Answer
from workbench.cli.lower import trace_facts

_STATUS = {"same": FINE, "differs": FINDING, "unknown": UNKNOWN}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_file(parser)
    inputs.add_pipeline(parser)
    inputs.add_launch(parser)
    parser.add_argument(
        "--reproducer",
        type=Path,
        metavar="OUT.mlir",
        help="where stages differ, write a bug report",
    )


def run(options: argparse.Namespace) -> Answer:
    return inputs.for_each_program(options, lambda loaded: _check(loaded, options))


def _check(loaded: Any, options: argparse.Namespace) -> Answer:
    trace = inputs.trace_of(loaded, options)
    args, launch = inputs.arguments_of(options), inputs.launch_of(options)
    report = trace.check(*args, on=inputs.backends_of(options), **launch)
    if options.reproducer and report.verdict == "differs":
        report.save_reproducer(options.reproducer)
    if options.html:
        trace.save_html(options.html, *args, **launch)
    facts = trace_facts(trace)
    for stage, mark, note in zip(facts["stages"], report.marks, report.notes, strict=True):
        stage.update(mark=mark, note=note)
    facts.update(
        verdict=report.verdict,
        first_bad=report.first_bad,
        suspects=list(report.suspects),
        checked=report.checked,
        summary=report.summary,
    )
    return Answer(repr(report), facts, _STATUS[report.verdict])
