import workbench as wb
from tests.lowering.programs import SUMS, mlir_opt


def chain(length):
    adds = "\n".join(f"%v{i + 1} = arith.addi %v{i}, %one : i32" for i in range(length))
    return f"func.func @f(%v0: i32) -> i32 {{\n%one = arith.constant 1 : i32\n{adds}\nreturn %v{length} : i32\n}}"


def test_each_rewrite_is_named_and_has_its_diff():
    stage = wb.load(SUMS).lower("canonicalize")[1]
    folded, added = stage.rewrites()
    assert (folded.pattern, folded.op) == ("fold", "arith.addi")
    assert folded.diff.split("\n") == [
        "- %0 = arith.addi %arg0, %c0_i32 : i32",
        "- %1 = arith.addi %0, %c1_i32 : i32",
        "+ %0 = arith.addi %arg0, %c1_i32 : i32",
    ]
    assert added.pattern == "AddIAddConstant"
    assert "+ %c3_i32 = arith.constant 3 : i32" in added.diff
    assert added.before == folded.text
    assert stage.rewrites().steps[-1].text == stage.text


def test_there_is_one_for_each_application_in_mlirs_own_log():
    text = chain(6) + chain(3).replace("@f", "@g")
    for name in ("canonicalize", "convert-arith-to-llvm"):
        log = mlir_opt(
            text, f"--{name}", "--debug-only=pattern-application", "--mlir-disable-threading"
        )
        found = wb.load(text).lower(name)[1].rewrites()
        assert len(found) == log.stderr.count("matchAndRewrite successful") > 0
        assert all("@f" in each.text and "@g" in each.text for each in found)


def test_a_long_pass_is_capped_and_still_ends_in_its_result(monkeypatch):
    monkeypatch.setattr(wb.limits, "REWRITES", 5)
    stage = wb.load(chain(300)).lower("canonicalize")[1]
    found = stage.rewrites()
    assert len(found) == 5
    assert "Only the first 5" in repr(found)
    assert found.rest.text == stage.text


def test_a_pass_without_patterns_is_one_step():
    twice = SUMS.replace("%c2 = arith.constant 2", "%c2 = arith.constant 1")
    found = wb.load(twice).lower("cse")[1].rewrites()
    assert len(found) == 0
    assert "logged no rewrite pattern" in repr(found)
