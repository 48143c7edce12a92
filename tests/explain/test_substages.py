import pytest

import workbench as wb
from tests.lowering.programs import (
    HANDLE,
    TILE,
    line_with,
    match,
    matmul,
    mlir_opt,
    script,
    suppressed,
    vectorize,
)

MATCH = match("%mm", "linalg.matmul")
SPLIT = f"%x, %y = transform.split_handle %mm : ({HANDLE}) -> ({HANDLE}, {HANDLE})"
HELPERS = f"""
transform.named_sequence @is_matmul(%op: {HANDLE} {{transform.readonly}}) -> {HANDLE} {{
  transform.match.operation_name %op ["linalg.matmul"] : {HANDLE}
  transform.yield %op : {HANDLE}
}}
transform.named_sequence @vectorize(%op: {HANDLE} {{transform.consumed}}) {{
  {vectorize("%op")}
  transform.yield
}}
"""
FOREACH_MATCH = (
    match("%f", "func.func"),
    f"%g = transform.foreach_match in %f @is_matmul -> @vectorize : ({HANDLE}) -> {HANDLE}",
)
SCRIPTS = {
    "plain": script(MATCH, TILE, vectorize("%tile")),
    "suppressed": script(*suppressed(MATCH, SPLIT, TILE, vectorize("%tile"))),
    "foreach": script(
        MATCH, f"transform.foreach %mm : {HANDLE} {{\n^bb0(%one: {HANDLE}):", vectorize("%one"), "}"
    ),
    "include": script(
        MATCH,
        f"transform.include @vectorize failures(suppress) (%mm) : ({HANDLE}) -> ()",
        helpers=HELPERS,
    ),
    "foreach_match": script(*FOREACH_MATCH, helpers=HELPERS),
    "patterns": script(
        MATCH,
        TILE,
        match("%f", "func.func"),
        f"transform.apply_patterns to %f {{ transform.apply_patterns.canonicalization }} : {HANDLE}",
    ),
    "print": script(MATCH, "transform.print"),
}


def messages(program):
    return [each.message for each in program.diagnostics]


@pytest.mark.parametrize("name", SCRIPTS)
def test_watching_a_script_changes_nothing_that_mlir_opt_gives(name):
    text = matmul(8, 8, 4) + SCRIPTS[name]
    stage = wb.load(text).lower("transform-interpreter")[1]
    assert mlir_opt(text, "--transform-interpreter").stdout.strip().endswith(stage.text.strip())
    assert stage.substages[-1].text == stage.text
    assert "probe" not in "".join([*messages(stage), *(each.text for each in stage.substages)])


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_given_apart_does_the_same(name):
    together = wb.load(matmul(8, 8, 4) + SCRIPTS[name]).lower("transform-interpreter")[1]
    trace = wb.load(matmul(8, 8, 4)).lower(script=SCRIPTS[name])
    assert len(trace) == 2
    assert trace[1].text.removesuffix("}\n") in together.text
    assert [each.op for each in trace[1].substages] == [each.op for each in together.substages]


def test_each_substage_has_its_script_line_and_where_its_handles_point():
    stage = wb.load(matmul(8, 8, 4)).lower(script=SCRIPTS["plain"])[1]
    matched, tiled, vectorized = stage.substages
    assert [each.line for each in stage.substages] == [3, 4, 5]
    assert [each.changed for each in stage.substages] == [False, True, True]
    assert matched.handles[0].lines == [line_with(matched.text, "linalg.matmul")]
    outer = line_with(tiled.text, "scf.for")
    assert {each.name: each.lines for each in tiled.handles} == {
        "%tile": [line_with(tiled.text, "linalg.matmul")],
        "%loops#0": [outer],
        "%loops#1": [outer + 1],
    }
    assert [(each.name, each.lines) for each in vectorized.operands] == [
        ("%tile", tiled.handles[0].lines)
    ]
    assert not stage.diagnostics


def test_an_empty_match_is_flagged_at_its_line():
    text = matmul() + script(match("%mm", "linalg.matvec"), vectorize("%mm"))
    stage = wb.load(text).lower("transform-interpreter")[1]
    (said,) = stage.diagnostics
    assert (said.severity, said.line) == ("warning", line_with(text, "matvec"))
    assert "matched nothing" in said.message
    assert not stage.changed


def test_a_foreach_match_that_never_acts_is_flagged():
    stage = wb.load("func.func @f() { return }").lower(script=SCRIPTS["foreach_match"])[1]
    assert "foreach_match matched nothing" in messages(stage)[0]


def test_every_suppressed_failure_is_shown_with_its_message():
    text = matmul(10, 8, 8) + SCRIPTS["suppressed"]
    assert not mlir_opt(text, "--transform-interpreter").stderr
    trace = wb.load(text).lower("transform-interpreter")
    split, vectorized = trace[1].diagnostics
    assert trace.failure is None
    assert "expected to contain 2 payloads" in split.message
    assert "Attempted to vectorize, but failed" in vectorized.message
    assert vectorized.line == line_with(text, "structured.vectorize")
    assert "Attempted to vectorize" in repr(trace)
    assert [bool(each.diagnostics) for each in trace[1].substages] == [False, True, False, True]


def test_a_failure_suppressed_by_an_include_is_shown():
    stage = wb.load(matmul("?", 4, 4)).lower(script=SCRIPTS["include"])[1]
    assert "Attempted to vectorize" in messages(stage)[0]


def test_a_script_that_fails_names_the_op_and_keeps_what_ran():
    trace = wb.load(matmul(10, 8, 8)).lower(script=SCRIPTS["plain"])
    assert len(trace) == 1
    assert "<script>:5: transform.structured.vectorize is where" in trace.failure.message
    assert "hid it" not in trace.failure.message


def test_a_huge_vector_is_pointed_out():
    stage = wb.load(matmul(512, 512, 512)).lower(script=script(MATCH, vectorize("%mm")))[1]
    assert f"vector<512x512x512xf32>, which has {512**3:,} elements" in messages(stage)[0]


def test_a_given_script_is_run_in_place_of_the_files_own(tmp_path):
    path = tmp_path / "my script.mlir"
    path.write_text(script(MATCH, vectorize("%mm")))
    program = wb.load(matmul(8, 8, 4) + script(MATCH, TILE))
    counts = program.lower("cse,transform-interpreter", script=path)[2].op_counts
    assert (counts["scf.for"], counts["vector.transfer_write"]) == (0, 1)


def test_a_preloaded_library_is_unfolded_too(tmp_path):
    (tmp_path / "s.mlir").write_text(SCRIPTS["plain"])
    pipeline = f"transform-preload-library{{transform-library-paths={tmp_path}/s.mlir}},transform-interpreter"
    assert len(wb.load(matmul(8, 8, 4)).lower(pipeline)[2].substages) == 3


def test_an_edited_pipeline_keeps_its_script():
    trace = wb.load(matmul()).lower(script=script(MATCH, vectorize("%mm")))
    assert trace.edit("cse,transform-interpreter")[2].op_counts["linalg.matmul"] == 0


@pytest.mark.parametrize(
    ("pipeline", "given", "said"),
    [
        (None, script("transform.nonsense %root"), "<script>:3"),
        (None, "func.func @f() { return }", "needs a `transform.named_sequence"),
        (None, "no-such-script.mlir", "cannot be read"),
        ("cse", script(MATCH), "no transform-interpreter"),
    ],
)
def test_a_script_that_cannot_be_used_is_refused(pipeline, given, said):
    with pytest.raises(wb.WorkbenchError, match=said):
        wb.load(matmul()).lower(pipeline, script=given)


def test_a_script_may_start_with_aliases():
    text = f"// mine\n!handle = {HANDLE}\n" + SCRIPTS["plain"].replace(HANDLE, "!handle")
    program = wb.load(matmul(8, 8, 8))
    assert program.lower(script=text)[1].text == program.lower(script=SCRIPTS["plain"])[1].text


def test_padding_a_memref_fails_with_the_reason():
    pad = f"""%a, %b, %c = transform.structured.pad %mm {{padding_dimensions = [0],
      padding_values = [0.0 : f32, 0.0 : f32, 0.0 : f32]}} : ({HANDLE}) -> ({HANDLE}, {HANDLE}, {HANDLE})"""
    failure = wb.load(matmul(6, 8, 8)).lower(script=script(MATCH, pad)).failure
    assert "works only on tensors" in failure.message
