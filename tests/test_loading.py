import io
import subprocess

import pytest

import workbench as wb
from tests.support import CASES
from workbench.ir.bindings import installed_file

CLEAN = """// Größe
func.func @twice(%x: f32) -> f32 {
  %y = arith.addf %x, %x : f32
  return %y : f32
}
"""
SAVED = {
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16-be": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "no-break spaces": CLEAN.replace(" ", "\u00a0").encode(),
    "zero-width": CLEAN.replace("%y", "\u200b%y").encode(),
    "colour codes": CLEAN.replace("arith.addf", "\x1b[1;31marith.addf\x1b[0m").encode(),
    "fence": f"```mlir\n{CLEAN}```".encode(),
    "fence in prose": f"Try this:\n\n```sh\nls\n```\n```\n{CLEAN}```\nIt fails.".encode(),
    "unclosed fence": f"~~~\n{CLEAN}".encode(),
    "trailing separator": f"{CLEAN}// -----\n// nothing\n".encode(),
}


def mlir_opt(*flags):
    command = [installed_file("mlir", "bin/mlir-opt"), *flags]
    return subprocess.run(command, input=CLEAN.encode(), capture_output=True, check=True).stdout


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(form, tmp_path):
    path = tmp_path / "-my käse (1) $HOME.txt"
    path.write_bytes(SAVED[form])
    assert wb.load(str(path)).text.strip() == mlir_opt().decode().strip()


def test_bytecode_open_files_and_one_line_of_text():
    expected = mlir_opt().decode().strip()
    one_line = " ".join(CLEAN.split("\n")[1:])
    for source in (mlir_opt("--emit-bytecode"), io.StringIO(CLEAN), one_line, f"\ufeff{CLEAN}"):
        assert wb.load(source).text.strip() == expected


def test_strings_keep_their_odd_characters():
    assert (
        wb.load('module attributes {a.b =\u00a0"x\u00a0y"} {}').module.attributes["a.b"]
        == "x\u00a0y"
    )


def test_a_split_file_is_its_separate_programs():
    programs = wb.load(f"{CLEAN}// -----\n{CLEAN.replace('addf', 'mulf')}// -----\nnonsense")
    assert len(programs) == 3
    assert "addf" in programs[0].text and "addf" not in programs[1].text
    with pytest.raises(wb.WorkbenchError, match="3 separate programs"):
        programs.lower("cse")
    with pytest.raises(wb.WorkbenchError) as refusal:
        programs[2]
    assert refusal.value.line == 13


def test_a_separator_may_follow_a_closing_brace():
    assert len(wb.load(f"{CLEAN.rstrip()} // -----\n{CLEAN}")) == 2


def test_a_parse_error_shows_the_line_with_a_caret():
    with pytest.raises(wb.WorkbenchError) as refusal:
        wb.load("```mlir\n" + CLEAN.replace("%x, %x", "%x, %z") + "```")
    where, source, caret, hint = str(refusal.value).split("\n")
    assert where == "<string>:4:23: use of undeclared SSA value name"
    assert source[caret.index("^") :].startswith("%z")
    assert "fragment" in hint


@pytest.mark.parametrize(
    ("source", "line", "cause"),
    [
        ("", 1, "is empty"),
        ("// nothing\n", 1, "only comments"),
        (b"module {}\n\x00\x01", 2, "binary data"),
        ("\n%v = vector.splat %x : vector<4xf32>", 2, "written vector.broadcast"),
        ("\n%v = mine.op %x : f32", 2, "not in upstream MLIR"),
        ("\nBelow is the code we want.\n", 2, "does not start an op"),
        ("\n\nfunc.func private @f(!xegpu.tensor_desc<16xindex>)\n\n", 3, "cannot hold index"),
        ("\n" + "module {" * 4000 + "}" * 4000, 2, "nested over"),
        (CASES / "failing" / "wg-store-slice-descriptor.mlir", 13, "never a #xegpu.slice"),
        ("$ mlir-opt a.mlir\n" + CLEAN, 1, "shell command"),
        ("a.mlir:3:4: warning: unused\n" + CLEAN, 1, "compiler's message"),
        ("1  module {\n2  }\n", 1, "line number"),
        ("; ModuleID = 'a'\n", 1, "LLVM IR"),
        (CLEAN.replace("->", "-&gt;"), 2, "HTML escapes"),
        (CLEAN.replace("->", "→"), 2, "only ASCII"),
        (CLEAN[:-3], 4, "still open"),
        (io.TextIOWrapper(io.BytesIO(SAVED["utf-16"]), "utf-8"), None, "open it as binary"),
        ("missing.mlir", None, "No such file"),
        (b"ML\xefR broken", None, "damaged"),
        (42, None, "cannot be loaded"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unusable_input_names_the_cause_and_the_line(source, line, cause):
    with pytest.raises(wb.WorkbenchError, match=cause) as refusal:
        wb.load(source)
    assert refusal.value.line == line


def test_comparisons_in_affine_sets_are_no_brackets():
    sets = "".join(f"#set{n} = affine_set<(d0) : (d0 <= {n})>\n" for n in range(300))
    assert "@twice" in wb.load(sets + CLEAN).text


def test_an_elided_constant_is_pointed_out():
    program = wb.load("\n%c = arith.constant dense_resource<__elided__> : tensor<4xf32>")
    assert [(said.line, "elided" in said.message) for said in program.diagnostics] == [(2, True)]


@pytest.mark.parametrize("name", wb.examples())
def test_every_example_is_described_and_loads(name):
    assert len(wb.examples()[name]) > 20
    assert wb.example(name).module.name == "builtin.module"


def test_a_misspelt_example_suggests_the_nearest():
    with pytest.raises(wb.WorkbenchError, match="Did you mean scattered-load"):
        wb.example("scatered-load")


def test_debug_locations_do_not_hide_the_line():
    printed = mlir_opt("--mlir-print-debuginfo").decode()
    assert wb.load(printed).text.strip() == mlir_opt().decode().strip()
    with pytest.raises(wb.WorkbenchError) as refusal:
        wb.load(
            CLEAN.replace(
                "addf %x, %x : f32", 'addi %x, %x : f32 loc(callsite("f)"("a.py":77:1) at unknown))'
            )
        )
    assert refusal.value.line == 3
    assert 'loc("a.py":1:2)' in wb.load('module attributes {a.b = loc("a.py":1:2)} {}').text


@pytest.mark.parametrize(
    "text", ["\u00a0" + '"\\' * 200_000, "// hlo.\n" + "%a " * 200_000], ids=["quotes", "values"]
)
def test_a_long_line_of_nonsense_is_refused(text):
    with pytest.raises(wb.WorkbenchError):
        wb.load(text + "\n")
