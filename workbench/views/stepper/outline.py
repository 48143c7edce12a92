"""The stepper's list of passes. It prints no IR, so that it is there at once for any size."""

from collections.abc import Sequence
from typing import Any

from workbench.runs.entry import functions_in
from workbench.runs.launch import is_kernel
from workbench.views.stepper.pane import Pane
from workbench.views.stepper.session import Session

_MOST_SAID = 200
_MOST_FUNCTIONS = 2000


def rows_of(session: Session, panes: Sequence[Pane]) -> list[dict[str, Any]]:
    trace = session.trace
    is_running = trace is not None and not trace.done
    programs, report = list(session.programs), session.report
    rows = []
    for index, step in enumerate([programs[0].stage.step, *getattr(trace, "steps", ())]):
        row: dict[str, Any] = {
            "name": step.name if step else "input",
            "options": step.options if step else programs[0].stage.name,
            "anchors": step.anchors if step else (),
            "state": "waiting" if is_running else "not run",
            "said": [],
            "unfolds": [],
        }
        if index < len(programs):
            stage = programs[index].stage
            is_same = index > 0 and stage.snapshot == programs[index - 1].stage.snapshot
            row["state"] = "unchanged" if is_same else "changed" if index else "input"
            row["said"] = [(said.severity, str(said)) for said in stage.notices[:_MOST_SAID]]
            if report and index < len(report.marks):
                row |= {"verdict": report.marks[index], "note": report.notes[index]}
        elif index == len(programs) and (failure := session.failure):
            row |= {"state": "failed", "said": [("error", failure.message)]}
            row["isBug"] = "failure" in session.bugs
        elif index == len(programs) and is_running:
            row["state"] = "running"
        if index < len(programs) or row["state"] == "failed":
            row["unfolds"] = [
                {"pane": number, "label": label, "unasked": pane.unfolded}
                for number, pane in enumerate(panes)
                if (label := pane.unfolds(index))
            ]
        rows.append(row)
    return rows


def verdict_of(session: Session) -> dict[str, Any] | None:
    if not (report := session.report):
        return None
    return {"verdict": report.verdict, "firstBad": report.first_bad, "summary": report.summary}


def tab_of(pane: Pane) -> dict[str, Any]:
    return {
        "title": pane.title,
        "fleeting": pane.fleeting,
        "untilClick": pane.until_click,
        "keepsClicks": pane.keeps_clicks,
        "followsSelection": pane.follows_selection,
    }


def entries_of(session: Session) -> dict[str, Any]:
    """The input's functions, for the controls that choose one and launch it."""
    functions = list(functions_in(session.programs[0].module))
    return {
        "functions": [function.symbol for function in functions[:_MOST_FUNCTIONS]],
        "hasKernel": any(map(is_kernel, functions)),
    }
