import pytest

from tests.support import CASES

WRONG = CASES / "missed" / "peel-front-of-empty-loop.mlir"
PEEL = "scf-for-loop-peeling{peel-front=true}"


def test_it_writes_a_test_in_which_check_finds_the_bug(command, tmp_path):
    status, said = command(
        "reduce", WRONG, "-p", f"cse,{PEEL}", "--out", out := tmp_path / "a.mlir"
    )
    assert status == 1 and "Reducing: 10 ops" in said and "2 passes to 1" in said
    status, facts = command("check", out, "--json")
    assert (status, facts["stages"][facts["first_bad"]]["step"]) == (1, PEEL)


def test_a_wrong_answer_comes_before_a_later_failure(command):
    _, facts = command("reduce", WRONG, "-p", f"{PEEL},transform-interpreter", "--json")
    assert facts["pipeline"] == PEEL and "CHECK" in facts["reproducer"]


@pytest.mark.parametrize(("run_line", "status"), [("--cse", 0), ("--cse --test-missing", 3)])
def test_it_writes_nothing_where_there_is_no_bug(command, tmp_path, run_line, status):
    (path := tmp_path / "in.mlir").write_text(
        f"// RUN: mlir-opt %s {run_line}\n{WRONG.read_text()}"
    )
    found, said = command("reduce", path, "--out", out := tmp_path / "out.mlir")
    assert found == status and "nothing to reduce" in said and not out.exists()


def test_a_suite_tells_two_rewrites_of_one_pass_apart(command):
    names = ("missed/index-cast-round-trip", "wrong/masked-copy-folded-away")
    paths = (CASES / f"{name}.mlir" for name in names)
    _, facts = command("check", *paths, "-p", "canonicalize", "--json", "-j", 1)
    first, second = (each["cause"] for each in facts["causes"])
    assert "IndexCastOfIndexCast" in first and "vector.transfer_write" in second
