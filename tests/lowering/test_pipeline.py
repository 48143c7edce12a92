import random

import pytest

import workbench as wb
from workbench.lowering.catalog import catalog
from workbench.lowering.pipeline import parse_pipeline
from workbench.lowering.step import pipeline_text

EMPTY = "func.func @f() { return }"
PLAIN = "cse,canonicalize{top-down=false max-iterations=2}"


def mutated(text, chance):
    characters = list(text)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(characters))
        characters[at : at + chance.randint(0, 2)] = chance.choice("(){}<>[],=\"' \\-\n|%é")
    return "".join(characters)


@pytest.mark.parametrize(
    "spelling",
    [
        PLAIN,
        f"builtin.module({PLAIN})",
        f"'{PLAIN}'",
        "cse,\n  // then\n  canonicalize {top-down=false  max-iterations=2},",
        '--cse --canonicalize="top-down=false max-iterations=2"',
        "-cse\u00a0\\\r\n --canonicalize{top-down=false max-iterations=2}",
        f"build/bin/mlir-opt in.mlir --allow-unregistered-dialect --pass-pipeline='builtin.module({PLAIN})' -o out",
        "$ mlir-opt in.mlir --cse | mlir-opt --canonicalize='top-down=false max-iterations=2' > out",
        f"// RUN: mlir-opt %s -p '{PLAIN}' | FileCheck %s",
        "```sh\n–cse —canonicalize=“top-down=false max-iterations=2”\n```",
    ],
)
def test_every_spelling_gives_the_same_steps(spelling):
    assert pipeline_text(parse_pipeline(spelling)) == PLAIN


def test_nesting_reads_back():
    steps = parse_pipeline("builtin.module(builtin.module(cse),gpu.module(gpu.func(cse),sccp))")
    assert [step.anchors for step in steps] == [
        ("builtin.module",),
        ("gpu.module", "gpu.func"),
        ("gpu.module",),
    ]
    assert parse_pipeline(pipeline_text(steps)) == steps


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ("canonicalise", "Did you mean canonicalize"),
        ("--transfer-to-scater", "Did you mean transfer-to-scatter"),
        ("canonicalize{topdown=1}", "Did you mean top-down"),
        ("canonicalize{max-iterations=many}", "'many' value invalid"),
        ("cse{\udc80=1}", "no option"),
        (max, "must take one argument"),
        ("func.func(cse", "never closed"),
        ("cse}", "closes nothing"),
        ("func.func(convert-func-to-llvm)", "runs on a whole module"),
        (None, "no RUN line"),
        (3, "not a pass"),
    ],
)
def test_a_bad_pipeline_is_refused_before_anything_runs(pipeline, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        wb.load(EMPTY).lower(pipeline)


def test_a_quoted_option_keeps_its_spaces():
    assert parse_pipeline('print-ir {label="a   b (c)"}')[0].option("label") == "a   b (c)"


def test_a_misspelt_nesting_is_pointed_out():
    (said,) = wb.load(EMPTY).lower("func(cse)")[1].diagnostics
    assert "no op named func," in said.message


def test_the_catalog_has_descriptions_and_options():
    assert "top-down" in catalog()["canonicalize"].options
    assert catalog()["cse"].description == "Eliminate common sub-expressions"
    assert catalog()["gpu-lower-to-xevm-pipeline"].is_pipeline


def test_mangled_pipelines_are_read_or_refused():
    chance, refused = random.Random(1), 0
    for _ in range(3000):
        text = chance.choice([PLAIN, f"--cse -p 'func.func({PLAIN})' --sccp=a=1"])
        try:
            assert all(step.name for step in parse_pipeline(mutated(text, chance)))
        except wb.WorkbenchError:
            refused += 1
    assert 0 < refused < 3000
