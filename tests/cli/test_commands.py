import os
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.support import CASES, ROOT

EXAMPLE = ROOT / "workbench" / "examples" / "scattered-load.mlir"
LAYOUT = "#xegpu.layout<sg_layout = [2, 2], sg_data = [1, 2]>"
DIVIDES = (
    "func.func @f(%a: i32, %b: i32) -> i32 {\n%q = arith.divsi %a, %b : i32\nreturn %q : i32\n}"
)


CRASHES = """gpu.module @m { gpu.func @k(%a: memref<8x16xf16>) kernel {
  %d = xegpu.create_nd_tdesc %a : memref<8x16xf16> -> !xegpu.tensor_desc<8x16xf16>
  gpu.return
} }"""


def test_lower_lists_stages_and_prints_one(command):
    status, listed = command("lower", EXAMPLE, "-p", "--convert-vector-to-xegpu --cse --cse")
    assert status == 0 and "convert-vector-to-xegpu" in listed.splitlines()[1]
    assert "(unchanged)" in listed.splitlines()[3]
    _, text = command("lower", EXAMPLE, "-p", "--convert-vector-to-xegpu", "--stage", "1")
    assert "xegpu.load" in wb.load(text).text


def test_lower_as_json_with_a_failure(command):
    path = CASES / "failing" / "masked-read.mlir"
    status, facts = command("lower", path, "-p", "symbol-dce,convert-vector-to-xegpu", "--json")
    assert (status, len(facts["stages"]), facts["failure"]["line"]) == (1, 2, 9)


def test_lower_says_why_and_writes_a_page(command, tmp_path):
    path, page = CASES / "unchanged" / "column-read.mlir", tmp_path / "page.html"
    status, said = command("lower", path, "-p", "convert-vector-to-xegpu", "--why", "--html", page)
    assert status == 0 and "vector.transfer_read" in said
    assert page.read_text().lower().startswith("<!doctype html")


def test_run_prints_output_results_and_faults(command, tmp_path):
    assert command("run", CASES / "unchanged" / "column-read.mlir") == (0, "( 2, 10, 18, 26 )\n")
    (path := tmp_path / "divides.mlir").write_text(DIVIDES)
    assert command("run", path, "--arg", "-12", "--arg", "4") == (0, "-3\n")
    status, facts = command("run", path, "--arg", "1", "--arg", "0", "--json")
    assert (status, facts["faults"][0]["kind"], facts["faults"][0]["line"]) == (1, "undefined", 3)


def test_run_takes_arrays_that_numpy_saved(command, tmp_path):
    values = np.random.default_rng(0).normal(size=(32, 2, 192)).astype(ml_dtypes.bfloat16)
    np.save(path := tmp_path / "a.npy", values)
    _, facts = command("run", EXAMPLE, "--grid", "1,8,1", "--arg", path, "--arg", path, "--json")
    assert facts["args"][1] == np.abs(values).astype(float).tolist()


@pytest.mark.parametrize(
    ("name", "status", "verdict"),
    [
        ("right/subview-scattered-read", 0, "same"),
        ("wrong/transposed-read-base-offset", 1, "differs"),
        ("failing/masked-read", 1, "unknown"),
    ],
)
def test_check_exits_with_its_verdict(command, name, status, verdict):
    found, facts = command(
        "check", CASES / f"{name}.mlir", "-p", "convert-vector-to-xegpu", "--json"
    )
    assert (found, facts["verdict"]) == (status, verdict)


def test_each_program_of_a_split_file_gets_its_own_answer(command, tmp_path):
    (path := tmp_path / "split.mlir").write_text(f"nonsense {{\n// -----\n{DIVIDES}")
    status, facts = command("run", path, "--arg", "8", "--arg", "2", "--json")
    assert (status, facts["programs"][0]["line"], facts["programs"][1]["results"]) == (2, 1, [4])


def test_layout_in_the_terminal_as_json_and_as_a_picture(command, tmp_path):
    _, facts = command("layout", LAYOUT, "--shape", "2x4", "--json")
    assert facts["owners"]["subgroup"]["first"] == [[0, 0, 1, 1], [2, 2, 3, 3]]
    assert "4 subgroups" in command("layout", LAYOUT, "--out", tmp_path / "a.svg")[1]
    assert "<svg" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["lower", "missing.mlir"], "No such file"),
        (["lower", EXAMPLE, "-p", "csee"], "Did you mean cse"),
        (["lower", EXAMPLE, "-p", "cse", "--stage", "9"], "no stage 9"),
        (["run", EXAMPLE, "--arg", EXAMPLE], "not a .npy file"),
        (["layout", LAYOUT, "--shape", "3x5"], "3"),
    ],
)
def test_unusable_input_exits_with_2(command, words, cause):
    status, said = command(*words)
    assert status == 2 and cause in said


def test_doctor_finds_what_is_installed(command):
    status, facts = command("doctor", "--json")
    assert status == 0 and "22.1.8" in facts["mlir"]["detail"]


def test_standard_input():
    words = [sys.executable, "-m", "workbench", "run", "-", "--arg", "9", "--arg", "3"]
    assert subprocess.check_output(words, input=DIVIDES.encode("utf-16")) == b"3\n"


def test_a_negative_argument_is_no_flag(command, tmp_path):
    path = tmp_path / "same.mlir"
    path.write_text("func.func @f(%x: f32) -> f32 { return %x : f32 }")
    assert command("run", path, "--arg", "-1e5", "--json")[1]["results"] == [-1e5]


def test_a_name_that_the_terminal_cannot_show_is_escaped(command, tmp_path):
    (path := tmp_path / "käse.mlir").write_bytes((CASES / "failing/masked-read.mlir").read_bytes())
    sys.stdout.reconfigure(encoding="ascii")
    status, said = command("lower", path, "-p", "convert-vector-to-xegpu")
    sys.stdout.reconfigure(encoding="utf-8")
    assert status == 1 and r"k\xe4se.mlir:9" in said


POISON = """func.func @main(%m: memref<2xi32>) -> (i32, vector<2xi8>) {
  %p = ub.poison : i32
  %f = arith.constant dense<[1.0, 300.0]> : vector<2xf32>
  %v = arith.fptoui %f : vector<2xf32> to vector<2xi8>
  %c = arith.constant 1 : index
  memref.store %p, %m[%c] : memref<2xi32>
  return %p, %v : i32, vector<2xi8>
}"""


def test_poison_is_shown_as_undefined(command, tmp_path):
    (path := tmp_path / "poison.mlir").write_text(POISON)
    assert command("run", path)[1] == "undefined\n[1 undefined]\n"
    facts = command("run", path, "--json")[1]
    assert (
        facts["results"] == ["undefined", [1, "undefined"]] and facts["args"][0][1] == "undefined"
    )
    shown = repr(wb.load(path).run())
    assert "result 0: undefined" in shown and "[1, undefined]" in shown


@pytest.mark.parametrize(
    ("text", "passes", "message"),
    [
        ((CASES / "failing/masked-read.mlir").read_text(), "convert-vector-to-xegpu", "to mask"),
        (CRASHES, "xegpu-subgroup-distribute", "crashed"),
    ],
    ids=["fails", "crashes"],
)
def test_a_pass_that_stops_is_a_finding_with_a_reproducer(command, tmp_path, text, passes, message):
    (path := tmp_path / "a.mlir").write_text(text)
    status, said = command("check", path, "-p", passes, "--reproducer", tmp_path / "bug.mlir")
    assert status == 1 and message in said
    status, facts = command("check", tmp_path / "bug.mlir", "--json")
    assert status == 1 and message in facts["failure"]["message"]


@pytest.mark.parametrize(
    "words", [["lower", "--html"], ["check", "--reproducer"], ["run", "--bundle"]]
)
@pytest.mark.parametrize("victim", ["a.mlir", "link", "x.npy"])
def test_no_output_replaces_an_input(command, tmp_path, monkeypatch, words, victim):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mlir").write_text(DIVIDES)
    os.link("a.mlir", "link")
    np.save("x.npy", np.int32(3))
    before = (tmp_path / victim).read_bytes()
    given = ["--script", "x.npy"] if words[0] == "lower" else ["--arg", "x.npy", "--arg", "1"]
    status, said = command(*words, victim, "a.mlir", "-p", "cse", *given)
    assert status == 2 and "was read as input" in said
    assert (tmp_path / victim).read_bytes() == before


def test_messages_name_flags(command, tmp_path):
    (path := tmp_path / "two.mlir").write_text(DIVIDES + DIVIDES.replace("@f", "@g"))
    assert "with --entry" in command("run", path)[1]
    assert command("run", path, "--timeout", "0", "--json")[1]["error"].startswith("--timeout is")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_line(command):
    status, said = command("lower", EXAMPLE, "-p", "cse", "--html", "/dev/full")
    assert (status, said) == (2, "Cannot write /dev/full: No space left on device.\n")
    with Path("/dev/full").open("w") as full:
        words = [sys.executable, "-m", "workbench", "layout", LAYOUT]
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "Cannot write standard output: No space left on device.\n"


def test_check_prints_each_mark_before_the_next_stage_is_judged(command, monkeypatch, capsys):
    check, printed = wb.Trace.check, []

    def watched(trace, *args, on_mark, **options):
        def tell(index, finding):
            on_mark(index, finding)
            printed.append(capsys.readouterr().out)

        return check(trace, *args, on_mark=tell, **options)

    monkeypatch.setattr(wb.Trace, "check", watched)
    path = CASES / "wrong" / "transposed-read-base-offset.mlir"
    _, rest = command("check", path, "-p", "convert-vector-to-xegpu", "--effort", "0")
    assert printed[0].split() == ["0", "same", "input"] and printed[1].startswith(" 1  differs")
    assert rest.startswith("differs: convert-vector-to-xegpu") and " 0  same" not in rest


def test_check_gives_the_witness_and_the_evidence(command, tmp_path):
    log = "".join(
        f"// -----// IR Dump {when} Mine (mine) //----- //\n"
        f"func.func @f(%x: f64) -> i1 {{\n  %c = arith.cmpf {predicate}, %x, %x : f64\n  return %c : i1\n}}\n\n"
        for when, predicate in (("Before", "oeq"), ("After", "ueq"))
    )
    (path := tmp_path / "mine.log").write_text(log)
    status, facts = command("check", path, "--json", "--seed", "3")
    assert (status, facts["witness"]["args"], facts["evidence"]["functions"]) == (1, ["nan"], ["f"])
    assert "Witness: @f(nan)" in command("check", path)[1]
    assert "Tried 1 input of @f" in command("check", path, "--effort", "0")[1]


def test_a_nan_of_any_width_is_text_in_json(command, tmp_path):
    (path := tmp_path / "same.mlir").write_text("func.func @f(%x: f64) -> f64 { return %x : f64 }")
    facts = command("run", path, "--arg", "nan", "--json")[1]
    assert facts["results"] == facts["args"] == ["nan"]
