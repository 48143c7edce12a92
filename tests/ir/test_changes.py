import random
import re

import pytest

import workbench as wb
from workbench.ir.changes import changes


def function(*lines, name="f"):
    return "\n".join(
        [f"func.func @{name}(%a: f32, %b: f32) {{", *(f"  {line}" for line in lines), "}"]
    )


def changed(before, after):
    old, new = before.split("\n"), after.split("\n")
    hunks = changes(before, after)
    removed = [line.strip() for hunk in hunks for line in old[hunk.old_from : hunk.old_to]]
    return removed, [line.strip() for hunk in hunks for line in new[hunk.new_from : hunk.new_to]]


def chain(rng, length):
    names, lines = ["%a", "%b"], []
    for index in range(length):
        op = rng.choice(["addf", "subf"])
        lines.append(f"%v{index} = arith.{op} {names[-1]}, {rng.choice(names[:-1])} : f32")
        names.append(f"%v{index}")
    return lines


def renumbered(text, rng):
    names = sorted(set(re.findall(r"[%^#][a-z]*\d+", text)))
    numbers = rng.sample(range(len(names)), len(names))
    new = {name: f"{name[0]}n{number}" for name, number in zip(names, numbers, strict=True)}
    return re.sub(r"[%^#][a-z]*\d+", lambda match: new[match[0]], text)


@pytest.mark.parametrize("seed", range(40))
def test_only_the_edited_line_shows_whatever_the_numbering(seed):
    rng = random.Random(seed)
    lines = chain(rng, rng.choice([5, 60, 900]))
    before, at = function(*lines), rng.randrange(len(lines))
    assert changes(before, renumbered(before, rng)) == []

    inserted = function(*lines[:at], "%v9999 = arith.addf %b, %b : f32", *lines[at:])
    assert changes(before, renumbered(inserted, rng)) == [(at + 1, at + 1, at + 1, at + 2)]

    swapped = re.sub(r"(%\w+), (%\w+)", r"\2, \1", lines[at])
    after = renumbered(function(*lines[:at], swapped, *lines[at + 1 :]), rng)
    assert changes(before, after) == [(at + 1, at + 2, at + 1, at + 2)]


def test_the_users_of_a_rewritten_op_are_unchanged():
    before = function("%0 = arith.addf %a, %a : f32", "%1 = math.absf %0 : f32")
    after = function(
        "%0 = arith.constant 2.0 : f32", "%1 = arith.mulf %a, %0 : f32", "%2 = math.absf %1 : f32"
    )
    assert changed(before, after) == (
        ["%0 = arith.addf %a, %a : f32"],
        ["%0 = arith.constant 2.0 : f32", "%1 = arith.mulf %a, %0 : f32"],
    )


def test_a_use_that_moves_to_another_value_shows():
    before = function("%0 = math.exp %a : f32", "%1 = math.exp %b : f32", "%2 = math.absf %1 : f32")
    assert changed(before, before.replace("absf %1", "absf %0"))[1] == ["%2 = math.absf %0 : f32"]


def test_names_that_sibling_regions_reuse_are_kept_apart():
    loop = ["scf.for %i = %a to %b step %b {", "  %0 = math.exp %i : f32", "  test.use %0", "}"]
    before = function(*loop, *loop, "%0 = math.exp %b : f32", "test.use %0")
    after = function(
        *loop, *(line.replace("%0", "%7") for line in loop), "%3 = math.exp %b : f32", "test.use %3"
    )
    assert changes(before, after) == []


def test_blocks_may_be_renumbered_but_not_swapped():
    before = function(
        "cf.cond_br %a, ^bb1, ^bb2",
        "^bb1:  // pred: ^bb0",
        "test.one",
        "^bb2:  // pred: ^bb0",
        "test.two",
    )
    assert changes(before, before.replace("bb1", "bb7").replace("bb2", "bb1")) == []
    assert changed(before, before.replace("^bb1, ^bb2", "^bb2, ^bb1"))[1] == [
        "cf.cond_br %a, ^bb2, ^bb1"
    ]


def test_an_alias_counts_by_its_meaning():
    maps = "#map = affine_map<(d0) -> (d0 + 1)>\n#map1 = affine_map<(d0) -> (d0 + 2)>\n"
    before = maps + function("%0 = affine.apply #map1(%a)")
    after = "#map = affine_map<(d0) -> (d0 + 2)>\n" + function("%0 = affine.apply #map(%a)")
    assert changed(before, after) == (["#map = affine_map<(d0) -> (d0 + 1)>"], [])
    assert changed(before, before.replace("#map1(", "#map("))[1] == ["%0 = affine.apply #map(%a)"]


def test_strings_and_result_numbers_are_not_names():
    before = function("%0:2 = test.pair", 'test.print "%d" %0#0')
    assert changes(before, before.replace("%0", "%4")) == []
    assert len(changes(before, before.replace("%d", "%f"))) == 1
    assert len(changes(before, before.replace("#0", "#1"))) == 1


def test_what_cse_really_prints():
    body = "%0 = math.exp %a : f32\n%1 = math.exp %a : f32\n%2 = arith.addf %0, %1 : f32\n%3 = math.absf %2 : f32"
    trace = wb.load(f"func.func @f(%a: f32) -> f32 {{\n{body}\nreturn %3 : f32\n}}").lower("cse")
    removed, added = changed(trace[0].text, trace[1].text)
    assert added == ["%1 = arith.addf %0, %0 : f32"]
    assert removed == ["%1 = math.exp %arg0 : f32", "%2 = arith.addf %0, %1 : f32"]


def test_removing_one_link_of_a_chain_leaves_the_rest_alone():
    def chain_of(numbers):
        lines = [f"%c{n} = arith.constant {n}.0 : f32" for n in range(9)]
        names = ["%a", *(f"%v{n}" for n in numbers)]
        return function(
            *lines,
            *(f"%v{n} = arith.addf {names[at]}, %c{n} : f32" for at, n in enumerate(numbers)),
        )

    _, added = changed(chain_of(range(9)), chain_of([0, 2, 3, 4, 5, 7, 8]))
    assert added == ["%v2 = arith.addf %v0, %c2 : f32", "%v7 = arith.addf %v5, %c7 : f32"]


def test_edits_all_through_a_long_unrolled_function_show_alone():
    lines = chain(random.Random(0), 3000)
    edited = [
        line.replace("f32", "f64") if at % 100 == 0 else line for at, line in enumerate(lines)
    ]
    assert changed(function(*lines), function(*edited)) == (lines[::100], edited[::100])
