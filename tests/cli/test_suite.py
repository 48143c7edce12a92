import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support import CASES
from workbench.ir.bindings import installed_file

WRONG = (CASES / "wrong" / "transposed-read-base-offset.mlir").read_text()
FAILING = (CASES / "failing" / "masked-read.mlir").read_text()
RIGHT = "func.func @f(%a: i32) -> i32 {\n  %b = arith.addi %a, %a : i32\n  return %b : i32\n}\n"
TO_XEGPU = "// RUN: mlir-opt %s --cse --convert-vector-to-xegpu | FileCheck %s\n"
SCRIPT = """module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) { transform.yield }
}"""
FILES = {
    "a/wrong.mlir": TO_XEGPU + WRONG,
    "a/deep/wrong-too.mlir": TO_XEGPU + "\n\n" + WRONG,
    "broken <&\x01.mlir": TO_XEGPU + "nonsense {",
    "failing.mlir": TO_XEGPU + FAILING,
    "failing-too.mlir": TO_XEGPU + "\n" + FAILING,
    "helper.mlir": RIGHT,
    "split.mlir": TO_XEGPU + RIGHT + "// -----\n// expected-error @+1 {{no}}\nnonsense {",
    ".hidden/never.mlir": "nonsense {",
    "notes.txt": "nonsense {",
}


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (path := tmp_path / "suite" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return tmp_path / "suite"


def test_each_program_has_an_outcome_and_those_of_one_cause_are_grouped(command, suite):
    words = ["suite", "--json", "suite/a", "missing.mlir", "--junit", "out.xml"]
    status, facts = command("check", *words)
    outcomes = {(each["file"], each["part"]): each["outcome"] for each in facts["programs"]}
    assert status == 2 and outcomes == {
        ("suite/a/deep/wrong-too.mlir", None): "differs",
        ("suite/a/wrong.mlir", None): "differs",
        ("suite/broken <&\x01.mlir", None): "error",
        ("suite/failing-too.mlir", None): "failed",
        ("suite/failing.mlir", None): "failed",
        ("suite/helper.mlir", None): "skipped",
        ("suite/split.mlir", 0): "same",
        ("suite/split.mlir", 1): "skipped",
        ("missing.mlir", None): "error",
    }
    for group in facts["causes"][:2]:
        assert len(group["programs"]) == 2 and group["cause"].startswith("convert-vector-to-xegpu")
    junit = ElementTree.parse("out.xml").find("testsuite")
    counts = [junit.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["9", "4", "2", "2"] and len(junit.findall("testcase")) == 9
    assert "only one operation to mask" in junit.findall("testcase/failure")[2].text


def test_a_pipeline_takes_the_place_of_every_run_line(command, suite):
    status, said = command("check", "suite/a", "suite/helper.mlir", "-p", "cse", "-j", "1")
    assert status == 0 and said.splitlines()[-2].split() == ["same", "3"]


def test_the_report_replaces_no_file_of_the_suite(command, suite):
    status, said = command("check", "suite", "--junit", "suite/split.mlir")
    assert status == 2 and "was read as input" in said
    assert (suite / "split.mlir").read_text() == FILES["split.mlir"]


@pytest.mark.parametrize(
    ("passes", "text", "status", "steps"),
    [
        ("--convert-vector-to-xegpu --test-mine --cse", WRONG, 1, ["convert-vector-to-xegpu"]),
        ("--cse --test-mine --sccp", RIGHT, 3, ["cse"]),
        ("--test-mine --cse", RIGHT, 3, []),
    ],
)
def test_the_passes_before_a_missing_one_are_checked(
    command, tmp_path, passes, text, status, steps
):
    (path := tmp_path / "a.mlir").write_text(f"// RUN: mlir-opt %s {passes}\n{text}")
    found, facts = command("check", path, "--json")
    assert (found, [stage["step"] for stage in facts["stages"][1:]]) == (status, steps)
    assert "no pass named test-mine" in command("check", path)[1]


def test_a_folder_of_dumps_is_one_log(command, tmp_path):
    flags = ["--cse", "--convert-vector-to-xegpu", "--mlir-print-ir-after-all"]
    tool = [installed_file("mlir", "bin/mlir-opt"), *flags, f"--mlir-print-ir-tree-dir={tmp_path}"]
    subprocess.run(tool, input=WRONG, text=True, check=True, capture_output=True)
    assert command("check", tmp_path, "--json")[1]["verdict"] == "differs"


def test_pytest_collects_the_same_programs_only_when_asked(suite):
    def last_line(*flags):
        words = [sys.executable, "-m", "pytest", "-q", "-p", "workbench.cli.pytest_plugin", *flags]
        return subprocess.run(words, capture_output=True, text=True).stdout.splitlines()[-1]

    assert last_line("suite").startswith("no tests ran")
    assert last_line("suite", "--mlir").startswith("5 failed, 1 passed, 2 skipped")
    assert last_line("suite/a", "--mlir-options=-p cse").startswith("2 passed")


def test_a_library_beside_a_test_is_found_and_is_an_input_too(command, tmp_path):
    (folder := tmp_path / "my tests").mkdir()
    (library := folder / "script.td").write_text(SCRIPT)
    flags = (
        "--transform-preload-library='transform-library-paths=%p/script.td' --transform-interpreter"
    )
    (folder / "a.mlir").write_text(f"// RUN: mlir-opt %s {flags}\n{RIGHT}")
    assert command("check", folder, "--json")[1]["counts"]["same"] == 1
    status, said = command("check", folder, "--junit", library)
    assert status == 2 and "was read as input" in said and library.read_text() == SCRIPT
