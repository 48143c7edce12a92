"""Checks one program for the command line, alone or as part of a suite."""

import argparse
import re
from dataclasses import asdict
from typing import Any

from workbench.cli import inputs
from workbench.cli.answer import FINDING, FINE, UNKNOWN, UNUSABLE, Answer, say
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
_ROW = re.compile(r" ?\d+  [a-z]")


class _MarkPrinter:
    """Prints each stage's row as soon as it has a mark, and again if that changes."""

    def __init__(self, trace: Any) -> None:
        self._trace = trace
        self._starts: dict[int, str] = {}

    def print_row(self, index: int, finding: Any) -> None:
        start = f"{index:>2}  {finding.mark:<7}  "
        if self._starts.get(index) != start:
            self._starts[index] = start
            is_repeat = index and not self._trace[index].changed
            note = "" if is_repeat else finding.note.partition("\n")[0]
            say(with_flags(f"{start}{self._trace[index].step or 'input'}{note and ': '}{note}"))

    def remainder(self, report: str) -> str:
        """What is left to print of a report's text: any other rows, and then the rest."""
        if not self._starts:
            return report
        lines = [x for x in report.split("\n") if not x.startswith(tuple(self._starts.values()))]
        return "\n".join(sorted(lines, key=lambda line: not _ROW.match(line)))


def add_search(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=0, help="varies the inputs that are tried")
    parser.add_argument(
        "--effort", type=float, default=1, help="scales how many are tried; 0 tries only the first"
    )


def check_program(loaded: Any, options: argparse.Namespace, prints_marks: bool = False) -> Answer:
    trace, left_out = lowered(loaded, options)
    facts = trace_facts(trace)
    args, launch = inputs.arguments_of(options), inputs.launch_of(options)
    printer = _MarkPrinter(trace)
    search = {"seed": options.seed, "effort": options.effort}
    search["on_mark"] = printer.print_row if prints_marks else None
    try:
        report = trace.check(*args, on=inputs.backends_of(options), **launch, **search)
    except WorkbenchError as error:
        if not trace.failure:
            raise
        # A pass that fails is a finding, even on a program that cannot be run.
        report, text = None, f"No stage was run: {error.message}"
        facts.update(verdict="unknown", summary=text)
    else:
        text = printer.remainder(repr(report))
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
            else "For a bug report, add --reproducer OUT.mlir, or use `workbench reduce`."
        )
    if left_out:
        facts["left_out"] = left_out
        sections.append(left_out)
        if outcome == "same":
            outcome = facts["verdict"] = "unknown"
            sections = [text.replace(summary, summary := f"unknown: {left_out}")]
    facts.update(outcome=outcome, summary=with_flags(summary))
    return Answer(with_flags("\n".join(sections)), facts, STATUS_OF_OUTCOME[outcome])


def lowered(loaded: Any, options: argparse.Namespace) -> tuple[Any, str]:
    """The trace, and what to say if it holds only the start of the RUN line."""
    from workbench.lowering.run_line import UnusablePass

    try:
        return inputs.trace_of(loaded, options), ""
    except UnusablePass as error:
        from workbench.loading import load_program
        from workbench.trace import Trace
        from workbench.triage.lit_test import recorded_result

        if result := recorded_result(loaded.stage.source):
            recorded = load_program(result, name="the recorded result")
            return Trace.of(loaded, recorded), f"{error} Its RESULT lines were checked instead."
        checked = "Only the passes before it were" if error.usable else "No pass was"
        return inputs.trace_of(loaded, options, error.usable), f"{error} {checked} checked."


def _add_report(facts: dict[str, Any], report: Any) -> None:
    for stage, mark, note in zip(facts["stages"], report.marks, report.notes, strict=True):
        stage.update(mark=mark, note=with_flags(note))
    rewrite = report.quick_culprit and report.quick_culprit.rewrite
    facts.update(
        verdict=report.verdict,
        first_bad=report.first_bad,
        suspects=list(report.suspects),
        checked=report.checked,
        summary=report.summary,
        evidence=asdict(report.evidence),
        rewrite=rewrite.label if rewrite else None,
        witness=report.witness and _witness_facts(report.witness),
    )


def _witness_facts(witness: Any) -> dict[str, Any]:
    import numpy as np

    args = [np.asarray(value) for value in witness.args]
    return {"entry": witness.entry, "args": args, "grid": witness.grid, "block": witness.block}
