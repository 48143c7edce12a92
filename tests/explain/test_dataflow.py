import random
import re
from xml.etree import ElementTree

import pytest

import workbench as wb
from workbench.explain.graph import line_of, name_of

LOOP = """
func.func @f(%n: index, %x: f32, %y: f32) -> (f32, f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %aside = arith.negf %y : f32
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%total = %x) -> f32 {
    %next = arith.addf %total, %x : f32
    scf.yield %next : f32
  }
  return %sum, %aside : f32, f32
}
"""


def names(graph):
    return {name_of(node).partition(" = ")[0] for node in graph.nodes}


@pytest.mark.parametrize("seed", range(4))
def test_a_slice_is_what_can_be_reached(seed):
    pick = random.Random(seed).choice
    uses = {"%arg0": (), "%arg1": ()}
    for index in range(25):
        uses[f"%{index}"] = (pick(list(uses)), pick(list(uses)))
    body = "\n".join(
        f"{name} = arith.addi {pair[0]}, {pair[1]} : i32" for name, pair in uses.items() if pair
    )
    program = wb.load(f"func.func @f(%arg0: i32, %arg1: i32) {{\n{body}\nreturn\n}}")

    def needs(name):
        return {name}.union(*map(needs, uses[name]))

    assert names(program.graph("%12")) == needs("%12")
    assert names(program.graph("%12", direction="forward")) == {
        n for n in uses if "%12" in needs(n)
    }


def test_a_slice_follows_values_through_a_loop():
    program = wb.load(LOOP)
    assert {"%2", "%arg4", "%arg1", "scf.yield"} <= names(program.graph("%1"))
    assert not {"%0", "%arg2"} & names(program.graph("%1"))
    assert "func.return" in names(program.graph("%2", direction="forward"))


def test_edges_carry_types_and_layouts_and_no_dot_is_needed(monkeypatch):
    program = wb.load(
        """
    func.func @"<b>\\22\\\\"(%m: memref<16x16xf32>) -> vector<16x16xf32> {
      %d = xegpu.create_nd_tdesc %m : memref<16x16xf32> -> !xegpu.tensor_desc<16x16xf32, #xegpu.layout<sg_layout = [2, 1], sg_data = [8, 16]>>
      %c = arith.constant {layout_result_0 = #xegpu.layout<sg_layout = [1, 2], sg_data = [16, 8]>} dense<1.0> : vector<16x16xf32>
      %v = "my<\\22op"(%d, %c) : (!xegpu.tensor_desc<16x16xf32, #xegpu.layout<sg_layout = [2, 1], sg_data = [8, 16]>>, vector<16x16xf32>) -> vector<16x16xf32>
      return %v : vector<16x16xf32>
    }""".replace("my<", "my.<")
    )
    graph = program.graph()
    monkeypatch.setenv("PATH", "")
    drawn = " ".join(ElementTree.fromstring(graph.svg).itertext())
    for part in ("memref<16x16xf32>", "sg_layout=[2,1]", "sg_data=[16,8]", 'my.<"op'):
        assert part in drawn


def test_long_ir_is_drawn_as_a_neighbourhood():
    body = "\n".join(f"%{i + 1} = arith.addi %{i}, %a : i32" for i in range(3000))
    program = wb.load(f"func.func @f(%a: i32) {{\n%0 = arith.muli %a, %a : i32\n{body}\nreturn\n}}")
    graph = program.graph("%2000")
    assert (len(graph.nodes), graph.size) == (wb.limits.GRAPH_NODES, 2002)
    assert {"%2000", "%1999", "%1950"} <= names(graph)
    assert "the nearest 60 of 2,002 nodes" in repr(graph)


def test_what_is_not_there_is_refused():
    for options, said in [
        ({"value": "%aside"}, "renames"),
        ({"function": "g"}, "There are: @f"),
        ({"direction": "up"}, "backward"),
    ]:
        with pytest.raises(wb.WorkbenchError, match=said):
            wb.load(LOOP).graph(**options)


def test_a_slice_goes_through_a_masked_op():
    program = wb.load("""
    func.func @f(%m: memref<?xf32>, %i: index, %pad: f32, %mask: vector<4xi1>) -> vector<4xf32> {
      %v = vector.mask %mask { vector.transfer_read %m[%i], %pad : memref<?xf32>, vector<4xf32> } : vector<4xi1> -> vector<4xf32>
      return %v : vector<4xf32>
    }""")
    assert {"%arg0", "%arg1", "%arg2", "%arg3"} <= names(program.graph("%0"))
    assert len(program.iteration_space(3).nests) == 1


def sources_of(graph, name):
    return {edge.value.name for edge in graph.edges if name_of(edge.target) == name}


def test_block_arguments_stand_on_their_own_line_and_get_their_own_operands():
    stage = wb.load("""
    func.func @f(%n: index, %x: f32, %y: f32) -> (f32, f32) {
      %r:2 = scf.for %i = %n to %n step %n iter_args(%a = %x, %b = %y) -> (f32, f32) {
        %p = arith.negf %a : f32
        %q = math.absf %b : f32
        scf.yield %p, %q : f32, f32
      }
      return %r#0, %r#1 : f32, f32
    }""").lower("convert-scf-to-cf")[1]
    graph, lines = stage.graph(), stage.text.split("\n")
    header = next(line for line in lines if line.strip().startswith("^bb1"))
    branches = [re.findall(r"%\w+", line) for line in lines if "cf.br ^bb1" in line]
    for position, name in enumerate(re.findall(r"%\w+", header)):
        (node,) = (each for each in graph.nodes if name_of(each) == name)
        assert lines[line_of(node) - 1] == header
        assert sources_of(graph, name) == {operands[position] for operands in branches}


PAIRED = {
    "scf.if": "%r:2 = scf.if %c -> (f32, f32) { scf.yield %x, %y : f32, f32 } else { BODY(%x, %y) scf.yield %p, %q : f32, f32 }",
    "scf.for": "%r:2 = scf.for %i = %n to %n step %n iter_args(%a = %x, %b = %y) -> (f32, f32) { BODY(%a, %b) scf.yield %p, %q : f32, f32 }",
    "affine.for": "%r:2 = affine.for %i = 0 to 4 iter_args(%a = %x, %b = %y) -> (f32, f32) { BODY(%a, %b) affine.yield %p, %q : f32, f32 }",
    "scf.while": """%r:2 = scf.while (%a = %y, %b = %x) : (f32, f32) -> (f32, f32) { scf.condition(%c) %b, %a : f32, f32 }
        do { ^bb0(%d: f32, %e: f32): BODY(%d, %e) scf.yield %q, %p : f32, f32 }""",
    "scf.index_switch": "%r:2 = scf.index_switch %n -> f32, f32 case 1 { scf.yield %x, %y : f32, f32 } default { BODY(%x, %y) scf.yield %p, %q : f32, f32 }",
    "scf.parallel": """%r:2 = scf.parallel (%i) = (%n) to (%n) step (%n) init (%x, %y) -> (f32, f32) { BODY(%x, %y) scf.reduce(%p, %q : f32, f32)
        { ^bb0(%a: f32, %b: f32): scf.reduce.return %a : f32 }, { ^bb0(%a: f32, %b: f32): scf.reduce.return %b : f32 } }""",
    "cf.switch": """%r:2 = scf.execute_region -> (f32, f32) { %k = arith.index_cast %n : index to i32
        cf.switch %k : i32, [default: ^one(%x, %y : f32, f32), 1: ^two(%y, %x : f32, f32)]
        ^one(%a: f32, %b: f32): BODY(%a, %b) scf.yield %p, %q : f32, f32
        ^two(%d: f32, %e: f32): cf.cond_br %c, ^one(%e, %d : f32, f32), ^two(%d, %e : f32, f32) }""",
}


@pytest.mark.parametrize("kind", PAIRED)
def test_each_result_is_joined_only_to_its_own_values(kind):
    body = r"%p = arith.negf \1 : f32 %q = math.absf \2 : f32"
    op = re.sub(r"BODY\((%\w), (%\w)\)", body, PAIRED[kind])
    program = wb.load(
        f"func.func @f(%x: f32, %y: f32, %c: i1, %n: index) -> (f32, f32) {{ {op} return %r#0, %r#1 : f32, f32 }}"
    )
    for result, own, other in [("%0#0", "%arg0", "%arg1"), ("%0#1", "%arg1", "%arg0")]:
        assert not re.search(f"{result} ← .*{result}", repr(program.graph()))
        graph = program.graph(result)
        assert own in names(graph)
        assert other not in names(graph)
        inner = {node.name for node in graph.nodes} & {"arith.negf", "math.absf"}
        assert inner == {"arith.negf" if own == "%arg0" else "math.absf"}
        assert names(graph) & {"%arg2", "%arg3"} or kind == "affine.for" or kind == "cf.switch"
