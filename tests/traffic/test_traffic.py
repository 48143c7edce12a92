from collections import Counter

import numpy as np
import pytest

import workbench as wb
from tests.memory_programs import scatter, through_slm, tile_copy, transpose
from workbench.traffic.chunks import way_of
from workbench.traffic.cost_model import Cost

LANES = np.arange(16)


def total(program, **model):
    return program.run().memory(**model).total


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ((LANES,), Cost(1, 64, 1, 1, misses=1)),
        ((LANES + 1,), Cost(1, 64, 2, 1, misses=2)),
        ((LANES * 16,), Cost(1, 64, 16, 1, misses=16)),
        ((LANES * 16, LANES < 3), Cost(1, 12, 3, 1, misses=3)),
        ((LANES * 0,), Cost(1, 64, 1, 1, misses=1)),
        ((np.arange(80),), Cost(3, 320, 5, 5, misses=5)),
        ((np.arange(64), np.arange(64) < 32), Cost(1, 128, 2, 2, misses=2)),
        ((LANES * 4, None, "f32", False, 4), Cost(1, 256, 4, 4, misses=4)),
        ((LANES * 16, None, "f32", False, 16), Cost(2, 1024, 32, 16, misses=16)),
        ((LANES, None, "f32", True), Cost(1, 64)),
        ((LANES * 2, None, "f32", True), Cost(1, 64, bank_conflicts=1)),
        ((LANES * 16, None, "f32", True), Cost(1, 64, bank_conflicts=15)),
        ((LANES * 17, None, "f32", True), Cost(1, 64)),
        ((LANES * 0, None, "f32", True), Cost(1, 64)),
        ((np.arange(32), None, "f16", True), Cost(1, 64)),
        ((np.arange(32), None, "f32", True), Cost(1, 128)),
    ],
)
def test_scattered_costs_worked_out_by_hand(program, expected):
    assert total(scatter(*program)) == expected


@pytest.mark.parametrize("seed", range(12))
def test_random_scatters_under_random_models_agree_with_counting_bytes(seed):
    chance = np.random.default_rng(seed)
    count, shared = int(chance.integers(2, 90)), bool(seed % 2)
    element, size = [("f16", 2), ("f32", 4), ("f64", 8)][seed % 3]
    offsets, mask = chance.integers(0, 300, count), chance.random(count) < 0.8
    lanes, line, banks, word = (
        int(chance.choice(n)) for n in ([8, 16, 32], [20, 64], [7, 16], [4, 8])
    )
    expected = Cost()
    for start in range(0, count, lanes):
        live = offsets[start : start + lanes][mask[start : start + lanes]]
        touched = {at * size + byte for at in live for byte in range(size)}
        words = Counter(each % banks for each in {byte // word for byte in touched})
        cost = Cost(int(live.size > 0), live.size * size)
        if shared:
            extra = max(words.values(), default=0) - -(-words.total() // banks)
            expected = expected.plus(cost._replace(bank_conflicts=extra))
        else:
            lines = len({byte // line for byte in touched})
            expected = expected.plus(
                cost._replace(lines=lines, fewest_lines=-(-len(touched) // line))
            )
    if not shared:  # all of it fits in the cache, so each line misses once
        lines = {(at * size + byte) // line for at in offsets[mask] for byte in range(size)}
        expected = expected._replace(misses=len(lines))
    model = {"message_lanes": lanes, "line_bytes": line, "banks": banks, "bank_bytes": word}
    assert total(scatter(offsets, mask, element, shared), **model) == expected


def test_padding_a_row_removes_a_transposes_bank_conflicts():
    plain, padded = transpose(16).run().memory(), transpose(17).run().memory()
    # Each of 16 subgroups reads a column, all of which lies in one bank.
    assert [cost.bank_conflicts for cost in plain.costs] == [0, 0, 16 * 15, 0]
    assert plain.barriers == [2] and plain.total.messages == 4 * 16
    assert padded.total.bank_conflicts == 0
    assert plain.under(banks=32).total.bank_conflicts == 16 * 7
    assert "  barrier\n  line 9: memref.load reads %arg2 (SLM): 16 messages" in repr(plain)
    rows = repr(plain.compare(padded, ("plain", "padded"))).splitlines()
    assert rows[0].split() == ["plain", "padded", "ratio"]
    assert rows[-2].split() == ["Bank", "conflicts", "240", "0", "0×"]


@pytest.mark.parametrize(
    ("layout", "messages", "copies"),
    [
        ("sg_layout = [2, 2], sg_data = [16, 16]", 4, 1),
        ("sg_layout = [2, 2], sg_data = [8, 16], inst_data = [8, 16]", 8, 1),
        ("sg_layout = [2, 2], sg_data = [16, 32], inst_data = [8, 16]", 16, 2),
    ],
)
def test_a_kernel_costs_the_same_before_and_after_distribution(layout, messages, copies):
    trace = tile_copy(layout).lower("gpu.module(xegpu-wg-to-sg-distribute,xegpu-blocking)")
    expected = Cost(2 * messages, copies * 8192, copies * 128, copies * 128, misses=128)
    assert [total(program) for program in trace] == [expected] * 3


def test_lanes_that_share_a_block_send_one_message():
    program = tile_copy("lane_layout = [1, 16], lane_data = [1, 1]", tile="8x16")
    trace = program.lower("xevm-attach-target{chip=pvc},gpu.module(xegpu-subgroup-distribute)")[1:]
    before, after = (each.run().memory() for each in trace)
    assert (before.launch.level, after.launch.level) == ("subgroup", "lane")
    for traffic in (before, after):
        assert traffic.costs == [Cost(1, 512, 8, 8, misses=8)] * 2
        each = traffic.elements(0)
        assert (each.lanes == each.offsets % 32).all()


def test_a_compiled_run_gives_its_stages_accesses():
    program = tile_copy("inst_data = [8, 16]", tile="8x16")
    assert program.run(on="cpu").memory().total == Cost(2, 1024, 16, 16, misses=16)


def test_a_block_past_the_edge_counts_only_what_it_moves():
    traffic = tile_copy("inst_data = [8, 16]", tile="8x16", column=24).run().memory()
    assert traffic.costs[0] == Cost(1, 8 * 8 * 4, 8, 4, misses=8)
    assert np.count_nonzero(~traffic.elements(0).live) == 8 * 8


def test_a_loop_is_costed_by_where_each_pass_lies():
    traffic = (
        wb.load("""
func.func @main(%m: memref<64xf32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %c40 = arith.constant 40 : index
  %pad = arith.constant 0.0 : f32
  scf.for %i = %c0 to %c40 step %c8 {
    %v = vector.transfer_read %m[%i], %pad : memref<64xf32>, vector<16xf32>
  }
  return
}""")
        .run()
        .memory()
    )
    assert [cost.lines for cost in traffic.costs] == [1, 2, 1, 2, 1]
    assert repr(traffic).startswith("The host makes 5 accesses to 1 buffer: 5 messages")


def test_the_path_through_shared_memory_costs_many_more_messages():
    slm, block = (wb.example(n).lower()[-1].run().memory() for n in ("slm-add", "slm-add-block"))
    assert (slm.total.messages, block.total.messages) == (3 + 4 * 4, 3)


@pytest.mark.parametrize("shape", [(4, 32), (3, 20), (5, 48), (1, 7)])
def test_chunks_are_followed_between_the_buffer_and_the_vector(shape):
    traffic, size = through_slm(*shape).run().memory(), shape[0] * shape[1]
    shared = [at for at, each in enumerate(traffic.accesses) if each.buffer.space == "workgroup"]
    count = -(-size // 32)
    assert len(shared) == 2 * count
    for index in shared:
        way = way_of(traffic, index)
        assert way.accesses == (shared[:count] if index in shared[:count] else shared[count:])
        moved = way.chunks >= 0
        assert way.offsets[moved].tolist() == list(range(size))
        assert way.chunks[moved].tolist() == [at // 32 for at in range(size)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"banks": 0}, "banks is a whole number"),
        ({"line_bytes": "64"}, "line_bytes is a whole number"),
        ({"bank": 4}, "has no bank. It has: "),
        ({"workgroup": (1, 0, 0)}, "no workgroup"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        scatter(LANES).run().memory(**options)
