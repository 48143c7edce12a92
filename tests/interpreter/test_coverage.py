from tests.support import ROOT
from workbench.interpreter.coverage import supported_ops_page


def test_the_table_of_ops_is_current():
    page = (ROOT / "docs" / "supported-ops.md").read_text().strip()
    assert page == supported_ops_page(), "Run the command at the top of docs/supported-ops.md."
