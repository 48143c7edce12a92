"""Checks one program for the command line, alone or as part of a suite."""

import argparse
from typing import Any

from workbench.cli import inputs
from workbench.cli.answer import FINDING, FINE, UNKNOWN, UNUSABLE, Answer
from workbench.cli.flags import with_flags
from workbench.cli.lower import trace_facts
from workbench.errors import WorkbenchError
from workbench.user_files import write_output

STATUS_OF_OUTCOME = {
    "differs": FINDING,
    "failed": FINDING,
    "error": UNUSABLE,
    "unknown": UNKNOWN,
    "skipped": UNKNOWN,
    "same": FINE,
}
"""An outcome is a verdict, or else `failed` for a pass, `error` for unusable input, or `skipped`
for a file of a suite that has nothing to check."""


def check_program(loaded: Any, options: argparse.Namespace) -> Answer:
    trace, left_out = _lowered(loaded, options)
    facts = trace_facts(trace)
    args, launch = inputs.arguments_of(options), inputs.launch_of(options)
    try:
        report = trace.check(*args, on=inputs.backends_of(options), **launch)
    except WorkbenchError as error:
        if not trace.failure:
            raise
        # A pass that fails is a finding, even on a program that cannot be run.
        report, text = None, f"No stage was run: {error.message}"
        facts.update(verdict="unknown", summary=text)
    else:
        text = repr(report)
        _add_report(facts, report)
        if options.html:
            trace.save_html(options.html, *args, **launch)
    outcome, summary, sections = facts["verdict"], facts["summary"], [text]
    if outcome == "differs":
        if options.reproducer:
            report.save_reproducer(options.reproducer)
    elif failure := trace.failure:
        outcome, summary = "failed", failure.message
        facts["failure"]["reproducer"] = failure.reproducer
        if options.reproducer:
            write_output(options.reproducer, failure.reproducer)
    if trace.failure and trace.failure.message not in text:
        sections.append(trace.failure.message)
    if outcome in ("differs", "failed"):
        sections.append(
            f"The reproducer is {options.reproducer}."
            if options.reproducer
            else "For a bug report, add --reproducer OUT.mlir."
        )
    if left_out:
        facts["left_out"] = left_out
        sections.append(left_out)
        if outcome == "same":
            outcome = facts["verdict"] = "unknown"
            summary = f"unknown: {left_out}"
            sections[-1] = summary
    facts.update(outcome=outcome, summary=with_flags(summary))
    return Answer(with_flags("\n".join(sections)), facts, STATUS_OF_OUTCOME[outcome])


def _lowered(loaded: Any, options: argparse.Namespace) -> tuple[Any, str]:
    """The trace, and what to say if it holds only the start of the RUN line."""
    from workbench.lowering.run_line import UnusablePass

    try:
        return inputs.trace_of(loaded, options), ""
    except UnusablePass as error:
        checked = "Only the passes before it were" if error.usable else "No pass was"
        return inputs.trace_of(loaded, options, error.usable), f"{error} {checked} checked."


def _add_report(facts: dict[str, Any], report: Any) -> None:
    for stage, mark, note in zip(facts["stages"], report.marks, report.notes, strict=True):
        stage.update(mark=mark, note=with_flags(note))
    facts.update(
        verdict=report.verdict,
        first_bad=report.first_bad,
        suspects=list(report.suspects),
        checked=report.checked,
        summary=report.summary,
    )
