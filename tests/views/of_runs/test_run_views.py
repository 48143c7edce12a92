import numpy as np
import pytest
from PIL import Image

import workbench as wb
from tests.check.test_blame import lowered
from tests.memory_programs import line_of, scatter, through_slm, tile_copy, transpose
from tests.support import CASES
from workbench.views.blocks import Action, Code, Lit, Table, Text, walk
from workbench.views.grid import Grid
from workbench.views.kit.discovery import view_of
from workbench.views.kit.viewport import Viewport
from workbench.views.kit.wire import encode
from workbench.views.stepper.stepper import Stepper

LAYOUT = "sg_layout = [2, 2], sg_data = [16, 16], lane_layout = [1, 16], lane_data = [1, 1]"
A = np.arange(1024, dtype=np.float32).reshape(32, 32)


def blocks(drawn, kind):
    encode(drawn)
    return [found for found in walk(drawn) if isinstance(found, kind)]


def drawn(subject, kind=Grid, **controls):
    return blocks(view_of(subject).draw(**controls), kind)


def marked(grid, style):
    (mark,) = (mark for mark in grid.marks if mark.style == style)
    cells = np.unravel_index(grid.marked_cells(mark), np.shape(grid.values))
    return (np.transpose(cells) + grid.first_index).tolist()


def test_a_run_shows_what_it_wrote_first():
    grids = drawn(tile_copy(LAYOUT).run(A, A * 0))
    assert [grid.title for grid in grids] == ["Argument 1 afterwards", "Argument 0"]
    assert (grids[0].values == A).all()


def test_a_large_array_is_shown_in_parts():
    big = np.arange(2**20, dtype=np.float32).reshape(1024, 1024)
    (grid, _) = drawn(tile_copy(LAYOUT, 1024).run(big, big), near="700, 3")
    assert grid.title == "Argument 0, the part [512:1024, 0:512]"
    assert (grid.values == big[512:, :512]).all()
    (grid, _) = drawn(tile_copy(LAYOUT, 1024).run(big, big), whole=True)
    assert grid.title == "Argument 0" and (grid.values == big).all()


def test_whole_arrays_side_by_side_mark_every_wrong_cell():
    program = wb.load("func.func @main(%m: memref<1024x1024xi8>) { return }")
    zeros = np.zeros((1024, 1024), np.int8)
    spoiled = zeros.copy()
    spoiled[[3, 900], [4, 700]] = 1
    pair = wb.compare(program.run(zeros), program.run(spoiled))
    assert marked(drawn(pair)[-1], "outline") == [[3, 4]]
    assert marked(drawn(pair, whole=True)[-1], "outline") == [[3, 4], [900, 700]]


def test_a_second_free_is_drawn_on_its_buffer():
    run = wb.load("""func.func @main() {
      %m = memref.alloc() : memref<2x3xf32>
      memref.dealloc %m : memref<2x3xf32>
      memref.dealloc %m : memref<2x3xf32>
      return
    }""").run()
    assert drawn(run.faults[0])[0].values.tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(
    ("index", "cell", "shape"),
    [((1, 9), [1, 9], (4, 10)), ((-2, 0), [-2, 0], (6, 8)), ((2**40, 3), [4, 3], (5, 8))],
)
def test_an_element_out_of_bounds_is_drawn_beside_its_buffer(index, cell, shape):
    program = wb.load("""func.func @main(%m: memref<4x8xf32>, %i: index, %j: index) -> f32 {
      %v = memref.load %m[%i, %j] : memref<4x8xf32>
      return %v : f32
    }""")
    (fault,) = program.run(A[:4, :8], *index).faults
    (grid,) = drawn(fault)
    assert marked(grid, "outline") == [cell] and np.shape(grid.values) == shape
    assert np.count_nonzero(grid.colours == 0) == 32
    assert drawn(fault, Code)[0].lit == [line_of(program, "memref.load")]


def test_a_race_shows_both_accesses():
    fault = wb.example("slm-missing-barrier").lower()[-1].run().faults[0]
    (grid,), (table,) = drawn(fault), drawn(fault, Table)
    assert [row[1] for row in table.rows] == ["writes", "reads"]
    assert "xegpu.store %" in table.rows[0][4] and "= xegpu.load %" in table.rows[1][4]
    assert table.rows[0][2] != table.rows[1][2]
    assert marked(grid, "outline") == [list(fault.element)]
    both = np.full((8, 32), -1)
    both[fault.element[0]] = grid.names.index("AB")
    assert (grid.values == both).all()


def test_a_race_of_lanes_shows_their_subgroups():
    fault = transpose(barrier=False).run().faults[0]
    rows, columns = np.indices((16, 16))
    wrote, read = rows == fault.other.subgroup, columns == fault.subgroup
    assert (drawn(fault)[0].values == np.select([wrote & read, wrote, read], [2, 0, 1], -1)).all()


def test_side_by_side_maps_the_difference_and_names_the_lane_that_wrote_a_cell():
    program, other = tile_copy(LAYOUT), A.copy()
    other[20, 19] += 5
    pair = wb.compare(good=program.run(A, A * 0), bad=program.run(other, A * 0))
    *_, actual, difference = drawn(pair, output="argument 1")
    assert (difference.values == other - A).all() and marked(actual, "outline") == [[20, 19]]
    summary, writers = drawn(pair, Table, output="argument 1", cell=[20, 19])
    assert summary.rows[1][2] == "5"
    store = f"xegpu.store_nd on line {line_of(program, 'store_nd')}"
    assert writers.rows[1] == ("bad", 664, store, "workgroup (0, 0, 0), subgroup 3, lane 3")
    assert drawn(pair, Table, output="argument 0", cell=[0, 0])[1].rows[0][2] == "nothing wrote it"


def test_the_difference_of_large_integers_is_exact():
    program = wb.load("func.func @main(%m: memref<2xi64>) { return }")
    pair = wb.compare(*(program.run(np.array(x)) for x in ([2**62, 5], [2**62 + 1, -5])))
    assert drawn(pair)[-1].values.tolist() == [1, -10]


@pytest.mark.parametrize("case", sorted((CASES / "wrong").glob("*.mlir")), ids=lambda p: p.stem)
def test_a_report_blames_the_pass_at_every_stage_that_is_chosen(case, tmp_path):
    report = lowered(case).check()
    table = drawn(report, Table)[0]
    assert table.chosen == report.first_bad and table.tones[table.chosen] == "bad"
    assert [action.filename for action in drawn(report, Action)] == ["reproducer.mlir"]
    for stage in range(len(report.stages)):
        assert drawn(report, Table, stage=stage, cell=[0, 0, 0])[0].chosen == stage
    report.save_picture(tmp_path / "report.png")
    assert Image.open(tmp_path / "report.png").width > 100


def test_the_run_pane_compares_stages_and_checks_once_for_each_press():
    trace = lowered(CASES / "wrong" / "wg-splat-round-robin.mlir")
    stepper, at = Stepper(trace), {"stage": len(trace) - 1}
    summary = blocks(stepper.pane("Run", at, {"against": "input"}), Table)[0]
    assert summary.tones == ["plain", "bad"] and trace.report is None
    (press,) = blocks(stepper.pane("Run", at, {}), Action)
    stepper.answer(press.method, press.parameters)
    report = trace.report
    assert blocks(stepper.pane("Run", at, {}), Text)[1].text.startswith("differs")
    assert trace.report is report


def test_the_run_pane_lays_back_ends_side_by_side():
    stepper = Stepper(tile_copy(LAYOUT), A, A * 0)
    writers, summary = blocks(
        stepper.pane("Run", {"stage": 0}, {"cpu": True, "cell": [0, 1]}), Table
    )
    assert [row[:2] for row in summary.rows] == [
        ("interpreter", "the reference"),
        ("cpu", "the same"),
    ]
    assert writers.rows[1][3].endswith("subgroup 0, lane 1")


def test_cells_are_coloured_by_the_layouts_subgroups_and_lanes():
    traffic = tile_copy(LAYOUT).run().memory()
    rows, columns = np.indices((32, 32))
    touched, *_, idle = drawn(traffic)
    assert (touched.values == rows // 16 * 2 + columns // 16).all() and (idle.values == -1).all()
    assert (drawn(traffic, access=1, colour="lane")[0].values == columns % 16).all()


def test_masked_lanes_are_marked():
    lanes = np.arange(16)
    grid = drawn(scatter(lanes * 2, lanes < 14).run().memory())[0]
    assert grid.values[lanes * 2].tolist() == [*range(14), -1, -1]
    assert marked(grid, "cross") == [[28], [30]]
    own = drawn(scatter(lanes + 4090, lanes < 6).run().memory())[1]
    assert marked(own, "cross") == [[lane] for lane in range(6, 16)]


def test_a_float_read_through_a_view_lights_all_its_bytes():
    run = wb.load("""func.func @main(%bytes: memref<32xi8>) {
      %c2 = arith.constant 2 : index
      %floats = memref.view %bytes[%c2][] : memref<32xi8> to memref<4xf32>
      %v = memref.load %floats[%c2] : memref<4xf32>
      return
    }""").run()
    assert np.flatnonzero(drawn(run.memory())[0].values >= 0).tolist() == [10, 11, 12, 13]
    assert run.memory(line_bytes=4).total.lines == 2


def test_a_chunk_goes_from_the_buffer_through_the_flat_one_into_the_vector():
    traffic = through_slm(3, 40).run().memory()
    index = max(at for at, each in enumerate(traffic.accesses) if each.buffer.space == "workgroup")
    buffer, flat, vector = drawn(traffic, access=index)[2:5]
    chunks = np.arange(120) // 32
    assert (buffer.colours == chunks.reshape(3, 40)).all() and (flat.values == chunks).all()
    assert vector.title.startswith("3. Joined in") and (np.ravel(vector.colours) == chunks).all()
    assert marked(flat, "spot") == [[0, at] for at in range(96, 120)]


def test_one_workgroup_of_a_large_buffer_is_drawn_in_a_window():
    zeros = np.zeros((4096, 4096), np.float32)
    traffic = tile_copy(LAYOUT, 4096, column=64).run(zeros, zeros.copy(), grid=100).memory()
    grids = drawn(traffic, x=99)
    grid, maps = grids[0], [each for each in grids if each.title.startswith("All of")]
    assert [np.argwhere(each.values >= 0).tolist() for each in maps] == [[[49, 1]]] * 2
    assert [each.names[each.values[49, 1]] for each in maps] == ["now", "later"]
    assert grid.origin == (3168, 64) and np.count_nonzero(grid.values >= 0) == 32 * 32


def test_the_memory_pane_follows_the_line_and_compares_stages():
    trace = transpose().lower("cse")
    line = line_of(trace[1], "memref.load %arg2")
    pane = Stepper(trace).pane("Memory", {"stage": 1, "line": line}, {"against": 0, "banks": 32})
    assert blocks(pane, Lit)[0].lines == {1: [line]}
    assert blocks(pane, Table)[0].rows[-2] == ("Bank conflicts", "112", "112", "1×")


def test_the_still_timeline_has_a_track_for_each_buffer_and_marks_the_barrier():
    grid = blocks(view_of(transpose().run().memory()).picture(access=1), Grid)[0]
    assert grid.values.tolist() == [[0, -1, -1, -1], [-1, 1, 0, -1], [-1, -1, -1, 1]]
    assert (marked(grid, "outline"), marked(grid, "dot")) == ([[1, 1]], [[1, 2]])


def test_each_has_a_static_picture(tmp_path):
    run, racy = transpose().run(), transpose(barrier=False).run()
    traffic = run.memory()
    subjects = run, racy, racy.faults[0], wb.compare(run, run), traffic, traffic.compare(traffic)
    for subject in (*subjects, wb.example("slm-illegal").check_slm()):
        subject.save_picture(tmp_path / "picture.png")
        assert len(Image.open(tmp_path / "picture.png").convert("RGB").getcolors(256)) > 3


@pytest.mark.parametrize("seed", range(10))
def test_a_window_holds_its_cells_where_numpy_finds_them(seed):
    chance = np.random.default_rng(seed)
    whole = chance.integers(1, 40, seed % 3 + 1).tolist()
    array = np.arange(np.prod(whole)).reshape(whole)
    offsets = chance.integers(0, array.size, 3)
    window = Viewport.around(whole, offsets, 16, 8 * 16)
    part, cells = window.of(array), window.cells([*offsets, -1, array.size])
    assert part.size <= 8 * 16 and (part == window.offsets()).all() and cells[0] >= 0
    assert [part.flat[at] for at in cells if at >= 0] == [at for at in offsets if at in part]
