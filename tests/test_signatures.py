"""The public interface tells its options and its types."""

import inspect

import pytest

import workbench as wb
from workbench.check.report import Report
from workbench.check.side_by_side import SideBySide
from workbench.runs.request import RunOptions
from workbench.runs.result import Fault, Run

PUBLIC = [getattr(wb, name) for name in dir(wb)] + [Fault, Report, Run, SideBySide]


def public_functions():
    for each in PUBLIC:
        members = inspect.getmembers_static(each) if inspect.isclass(each) else [("", each)]
        for name, member in members:
            for holder in ("fget", "func", "__func__"):
                member = getattr(member, holder, member)
            is_ours = inspect.isfunction(member) and member.__module__.startswith("workbench")
            if is_ours and not name.startswith("_"):
                yield member


def test_nothing_public_returns_any():
    returned = {f.__qualname__: f.__annotations__.get("return", "Any") for f in public_functions()}
    assert "Program.why" in returned and "load" in returned
    assert not [name for name, type_ in returned.items() if str(type_) in ("Any", "typing.Any")]


@pytest.mark.parametrize("method", [wb.Program.run, wb.Trace.check, wb.Trace.view, wb.Program.view])
def test_the_options_of_a_run_are_in_the_signature(method):
    options = RunOptions.__annotations__.keys() - {"progress"}
    assert options <= inspect.signature(method).parameters.keys()


def test_a_misspelt_option_names_the_nearest():
    with pytest.raises(wb.WorkbenchError, match=r"run has no option gird=\. Try: grid"):
        wb.example("matmul").run(gird=(1, 1, 1))
