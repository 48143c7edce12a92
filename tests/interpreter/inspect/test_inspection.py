import re

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import host, kernel, run
from workbench.interpreter.inspect import inspection, watching

COUNTING = kernel(
    "%m: memref<3x20xindex>",
    """%sum = scf.for %i = %c0 to %t step %c1 iter_args(%so_far = %b) -> index {
      %next = arith.addi %so_far, %i : index
      scf.yield %next : index
    }
    gpu.barrier
    %low = arith.cmpi ult, %t, %c3 : index
    scf.if %low { memref.store %sum, %m[%b, %t] : memref<3x20xindex> }""",
)


@pytest.fixture(params=["watched", "on demand", "too long to keep"])
def counted(request, monkeypatch):
    if request.param == "too long to keep":
        monkeypatch.setattr(watching, "_MOST_KEPT_BYTES", 1000)
        monkeypatch.setattr(inspection, "_QUICK_SECONDS", 0)
    given, watch = np.zeros((3, 20), np.int64), ("%2",) * (request.param == "watched")
    return run(COUNTING, given, grid=(3, 1, 1), block=(20, 1, 1), watch=watch)


def test_a_value_by_thread_and_iteration(counted):
    thread = {"workgroup": (2, 0, 0), "subgroup": 1, "lane": 2}
    assert counted.executions("%2", **thread) == 18
    found = [counted.value("%2", iteration=i, **thread) for i in (None, 4, -1, -2)]
    assert found == [2 + sum(range(n)) for n in (1, 5, 18, 17)]
    assert counted.value("%arg2", iteration=2, **thread) == 3


@pytest.mark.parametrize(
    ("name", "where", "message"),
    [
        ("%2", {}, "never computed"),
        ("%2", {"lane": 2, "iteration": 2}, "computed 2 times"),
        ("%0", {"workgroup": (3, 0, 0)}, "the grid is 3×1×1"),
        ("%0", {"lane": "x"}, "lane must be a whole number"),
        ("%sum", {}, "no value %sum"),
        ("%0@1", {}, "Line 1 does not mention %0"),
    ],
)
def test_a_value_that_is_not_there_is_explained(counted, name, where, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        counted.value(name, **where)


def test_a_line_tells_values_of_one_name_apart():
    loop = "scf.for %i = %c0 to %c32 step %c1 {{\n %v = arith.{} %i, %c4 : index\n }}\n"
    result = run(host("", loop.format("addi") + loop.format("muli")))
    with pytest.raises(wb.WorkbenchError, match="Say %0@12 or %0@15"):
        result.value("%0")
    assert [result.value(name, iteration=7) for name in ("%0@12", "%0@15", "%arg0@15")] == [
        11,
        28,
        7,
    ]


def test_later_changes_to_an_argument_do_not_reach_a_value():
    given = np.array([5])
    result = run(host("%m: memref<1xindex>", "%v = memref.load %m[%c0] : memref<1xindex>"), given)
    given[0] = result.args[0][0] = 6
    assert result.value("%0") == 5 and result.value("%arg0").tolist() == [5]
    assert (result.accesses().accesses[0].offsets.tolist(), result.last_writer(0, (0,))) == (
        [0],
        None,
    )


def test_one_workgroups_accesses(counted):
    (store,) = counted.accesses((1, 0, 0)).accesses
    assert (store.kind, store.epoch, store.buffer.name, store.value) == ("write", 1, "%arg0", "%0")
    assert (store.offsets.tolist(), store.lanes.tolist()) == ([20, 21, 22], [0, 1, 2])
    assert counted.last_writer(0, (2, 1)).thread == "workgroup (2, 0, 0), subgroup 0, lane 1"


def test_a_recorded_block_shows_each_lanes_share_and_what_is_clipped():
    body = """%d = xegpu.create_nd_tdesc %m : memref<6x32xf32> -> !xegpu.tensor_desc<8x16xf32>
      %v = xegpu.load_nd %d[0, 16] : !xegpu.tensor_desc<8x16xf32> -> vector<8xf32>"""
    (load,) = (
        run(kernel("%m: memref<6x32xf32>", body), np.zeros((6, 32), np.float32)).accesses().accesses
    )
    lane, row = np.indices((16, 8))
    assert (
        load.block
        and (load.offsets == 32 * row + 16 + lane).all()
        and (load.mask == (row < 6)).all()
    )


def test_the_two_regions_of_a_while_loop_are_told_apart_by_line():
    body = """%r = scf.while (%i = %c0) : (index) -> index {
        %more = arith.cmpi slt, %i, %c8 : index
        %next = arith.addi %i, %c3 : index
        scf.condition(%more) %next : index
      } do { ^bb0(%j: index):
        scf.yield %j : index }"""
    done = run(host("", body))
    with pytest.raises(wb.WorkbenchError, match="Several values") as caught:
        done.value("%arg0")
    assert [done.value(name) for name in re.findall(r"%arg0@\d+", str(caught.value))] == [0, 3]


def test_a_value_inside_a_region_that_runs_on_whole_arrays():
    text = """func.func @main(%x: tensor<2x3xi32>) -> tensor<2x3xi32> {
      %0 = "stablehlo.map"(%x) ({ ^bb0(%a: tensor<i32>):
        %twice = stablehlo.add %a, %a : tensor<i32>
        stablehlo.return %twice : tensor<i32>
      }) {dimensions = array<i64: 0, 1>} : (tensor<2x3xi32>) -> tensor<2x3xi32>
      return %0 : tensor<2x3xi32> }"""
    done = run(text, np.arange(6, dtype=np.int32).reshape(2, 3))
    assert [done.value("%1", iteration=n) for n in range(6)] == [0, 2, 4, 6, 8, 10]
