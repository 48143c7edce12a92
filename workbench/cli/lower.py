import argparse
from dataclasses import asdict
from typing import Any

from workbench.cli import inputs
from workbench.cli.answer import FINDING, FINE, Answer
from workbench.errors import WorkbenchError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_file(parser)
    inputs.add_pipeline(parser)
    parser.add_argument("--stage", type=int, metavar="N", help="print that stage; -1 is the last")


def run(options: argparse.Namespace) -> Answer:
    return inputs.for_each_program(options, lambda program: _lower(program, options))


def _lower(program: Any, options: argparse.Namespace) -> Answer:
    trace = inputs.trace_of(program, options)
    facts, status = trace_facts(trace), FINDING if trace.failure else FINE
    if options.stage is None:
        return Answer(repr(trace), facts, status)
    complaint = trace.failure.message if trace.failure else ""
    if -len(trace) <= options.stage < len(trace):
        text = trace[options.stage].text
        return Answer(text, facts | {"text": text}, status, complaint)
    if trace.failure and 0 <= options.stage <= len(trace.steps):
        return Answer("", facts, status, complaint)
    raise WorkbenchError(f"There is no stage {options.stage}; they are 0 to {len(trace) - 1}.")


def trace_facts(trace: Any) -> dict[str, Any]:
    stages = [
        {
            "index": index,
            "step": stage.step,
            "changed": stage.changed,
            "diagnostics": [asdict(diagnostic) for diagnostic in stage.diagnostics],
        }
        for index, stage in enumerate(trace)
    ]
    names = ("step", "kind", "message", "line")
    failure = trace.failure and {name: getattr(trace.failure, name) for name in names}
    return {"pipeline": trace.pipeline, "stages": stages, "failure": failure}
