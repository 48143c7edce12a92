import random
from dataclasses import replace

import pytest

import workbench as wb
from tests.lowering.test_pipeline import EMPTY, mutated
from workbench.lowering.run_line import run_line_steps


@pytest.mark.parametrize(
    "header",
    [
        "// RUN: mlir-opt %s -cse -sccp | FileCheck %s --check-prefix=A",
        "// RUN: my-opt --cse \\\n// RUN:   -split-input-file --sccp %s 2>&1 | mlir-runner -e main",
        "// RUN: mlir-opt %s | mlir-opt | FileCheck %s\n// RUN: mlir-opt -cse < %s | mlir-opt -sccp",
        "// DEFINE: %{lower} = mlir-opt %s \\\n// DEFINE: -cse -sccp -o %t\n// RUN: %{lower} && true",
        "// RUN: env A=1 B=2 not %mlir_opt %s -cse -sccp",
        '//RUN: not mlir-opt %s -pass-pipeline="builtin.module(cse,sccp)" -verify-diagnostics',
    ],
)
def test_the_run_line_gives_the_pipeline(header):
    assert wb.load(f"{header}\n{EMPTY}").lower().pipeline == "cse,sccp"


def test_it_is_never_a_command_and_loads_and_writes_nothing(tmp_path):
    made = tmp_path / "made"
    header = (
        f"// RUN: touch {made}; mlir-opt %s --load-pass-plugin {made}.so --cse -o {made} "
        f"--mlir-print-ir-tree-dir={made} --mlir-print-ir-after-all > {made}; touch {made}"
    )
    assert wb.load(f"{header}\n{EMPTY}").lower().pipeline == "cse"
    assert not list(tmp_path.iterdir())


def test_a_misspelt_pass_names_its_line():
    with pytest.raises(wb.WorkbenchError, match="Did you mean canonicalize") as refusal:
        wb.load(f"{EMPTY}\n// RUN: mlir-opt %s -canonicalise").lower()
    assert refusal.value.line == 2


def test_each_fence_has_its_own_run_line():
    fences = [f"```mlir\n// RUN: mlir-opt %s -{name}\n{EMPTY}\n```" for name in ("cse", "sccp")]
    assert [each.lower().pipeline for each in wb.load("\n".join(fences))] == ["cse", "sccp"]


def test_mangled_run_lines_are_read_or_refused():
    stage, chance, refused = wb.load(EMPTY).stage, random.Random(2), 0
    header = "// DEFINE: %{x} = %{x} -cse\n// RUN: mlir-opt %s %{x} \\\n// RUN: -p 'a(b{c=1})' | FileCheck"
    for _ in range(2000):
        try:
            assert run_line_steps(replace(stage, source=mutated(header, chance)), list)
        except wb.WorkbenchError:
            refused += 1
    assert 0 < refused < 2000
