"""A suite's results for people, for scripts, and as JUnit XML for a CI service."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from xml.etree import ElementTree

from workbench.cli.answer import Answer, worst_status
from workbench.cli.suite import CaseResult
from workbench.cli.verdict import STATUS_OF_OUTCOME
from workbench.wording import counted, listed, shortened

JUNIT_TAGS = {
    "differs": "failure",
    "failed": "failure",
    "error": "error",
    "unknown": "skipped",
    "skipped": "skipped",
}
_NOT_IN_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def row_of(result: CaseResult) -> str:
    return f"{result.outcome:<7}  {result.seconds:6.2f} s  {result.case.name}"


def suite_answer(results: Sequence[CaseResult]) -> Answer:
    """What follows the rows: the findings grouped by cause, and the count of each outcome."""
    groups = _by_cause(results)
    tally = Counter(result.outcome for result in results)
    counts = {outcome: tally[outcome] for outcome in STATUS_OF_OUTCOME}
    lines = [""]
    for (outcome, cause), group in groups.items():
        lines.append(f"{outcome}, {counted(len(group), 'program')}: {shortened(cause, 200)}")
        lines.append(f"    {listed([each.case.name for each in group], 10)}")
        if outcome in ("differs", "failed", "error"):
            lines += [f"    | {shortened(line, 300)}" for line in group[0].summary.splitlines()[:8]]
        lines.append("")
    lines += [f"{outcome:<7}  {count:>6}" for outcome, count in counts.items() if count]
    files = counted(len({result.case.file for result in results}), "file")
    lines.append(f"{'in all':<7}  {len(results):>6}  from {files}")
    facts = {
        "counts": counts,
        "causes": [
            {"outcome": outcome, "cause": cause, "programs": [each.case.name for each in group]}
            for (outcome, cause), group in groups.items()
        ],
        "programs": [
            vars(each.case)
            | each.facts
            | {name: getattr(each, name) for name in ("outcome", "summary", "cause", "seconds")}
            for each in results
        ],
    }
    return Answer("\n".join(lines), facts, worst_status(map(STATUS_OF_OUTCOME.__getitem__, tally)))


def _by_cause(results: Sequence[CaseResult]) -> dict[tuple[str, str], list[CaseResult]]:
    """Wrong answers come first, and within an outcome the commonest cause."""
    groups = defaultdict(list)
    for result in results:
        if result.outcome != "same":
            groups[result.outcome, result.cause].append(result)
    order = list(STATUS_OF_OUTCOME)
    return dict(sorted(groups.items(), key=lambda item: (order.index(item[0][0]), -len(item[1]))))


def junit_xml(results: Sequence[CaseResult]) -> str:
    """One test case for each program."""
    tags = Counter(JUNIT_TAGS.get(result.outcome) for result in results)
    totals = {
        "tests": str(len(results)),
        "failures": str(tags["failure"]),
        "errors": str(tags["error"]),
        "skipped": str(tags["skipped"]),
        "time": f"{sum(result.seconds for result in results):.3f}",
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, name="workbench check")
    for result in results:
        about = {"classname": result.case.file, "name": result.case.name, "file": result.case.file}
        case = ElementTree.SubElement(suite, "testcase", about, time=f"{result.seconds:.3f}")
        if tag := JUNIT_TAGS.get(result.outcome):
            message = result.summary.partition("\n")[0]
            ElementTree.SubElement(
                case, tag, type=result.outcome, message=message
            ).text = result.text
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="utf-8"?>\n{_NOT_IN_XML.sub("?", text)}\n'
