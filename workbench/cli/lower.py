import argparse
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

from workbench.cli import inputs
from workbench.cli.answer import FINDING, FINE, Answer
from workbench.cli.flags import with_flags
from workbench.errors import WorkbenchError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_file(parser)
    inputs.add_pipeline(parser)
    parser.add_argument("--stage", type=int, metavar="N", help="print that stage; -1 is the last")
    parser.add_argument("--why", action="store_true", help="say why ops were left alone")
    parser.add_argument(
        "--slm", action="store_true", help="check the last stage's use of shared local memory"
    )


def run(options: argparse.Namespace) -> Answer:
    return inputs.for_each_program(options, lambda loaded: _lower(loaded, options))


def _lower(loaded: Any, options: argparse.Namespace) -> Answer:
    from workbench.lowering.runner import counting_ops

    with counting_ops() if options.stage is None else nullcontext():
        trace = inputs.trace_of(loaded, options)
    if options.html:
        trace.save_html(options.html)
    # Whether a stage changed is known only by printing it, which `--stage` alone does not need.
    facts = trace_facts(trace) if options.json else {}
    status = FINDING if trace.failure else FINE
    chosen, complaint = options.stage, ""
    if chosen is None:
        sections = [with_flags(trace.listing(lambda stage: stage.op_counts.summary))]
    else:
        complaint = with_flags(trace.failure.message) if trace.failure else ""
        if trace.failure and len(trace) <= chosen <= len(trace.steps):
            return Answer("", facts, status, complaint)
        if not -len(trace) <= chosen < len(trace):
            raise WorkbenchError(f"There is no stage {chosen}; they are 0 to {len(trace) - 1}.")
        facts["text"] = trace[chosen].text
        sections = [trace[chosen].text]
    if options.why:
        explained = [
            stage.why() for stage in (list(trace)[1:] if chosen is None else [trace[chosen]])
        ]
        explained += [trace.why()] if trace.failure and chosen is None else []
        facts["why"] = [each.as_data() for each in explained]
        sections += map(repr, explained)
    if options.slm:
        report = trace[-1 if chosen is None else chosen].check_slm()
        names = ("line", "op", "form", "rule", "alternative")
        facts["slm"] = [
            {name: str(getattr(each, name)) for name in names} | {"line": each.line}
            for each in report.violations
        ]
        sections.append(repr(report))
        status = status if report.ok else FINDING
    return Answer("\n\n".join(text.rstrip("\n") for text in sections), facts, status, complaint)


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
    if failure:
        failure["message"] = with_flags(failure["message"])
    return {"pipeline": trace.pipeline, "stages": stages, "failure": failure}
