import numpy as np
import pytest

from tests.interpreter.kernels import host, kernel, run

SOURCE = "memref<4x6x8xi32>"
DATA = np.arange(192, dtype=np.int32).reshape(4, 6, 8)


@pytest.mark.parametrize(
    ("op", "type_", "expected"),
    [
        ("subview %m[1, %c2, 0] [2, 2, 3] [2, 1, 3]", "2x2x3xi32, strided<[96, 8, 3], offset: ?>", DATA[1::2, 2:4, ::3]),
        ("subview %m[1, 2, 3] [1, 1, 4] [1, 1, 1]", "1x4xi32, strided<[8, 1], offset: 67>", DATA[1, 2:3, 3:7]),
        ("subview %m[0, 2, 3] [4, 1, 1] [1, 1, 1]", "4xi32, strided<[48], offset: 19>", DATA[:, 2, 3]),
        ("subview %m[3, 0, 0] [4, 6, 8] [-1, 1, 1]", "4x6x8xi32, strided<[-48, 8, 1], offset: 144>", DATA[::-1]),
        ("transpose %m (i, j, k) -> (k, i, j)", "8x4x6xi32, strided<[1, 48, 8]>", DATA.transpose(2, 0, 1)),
        ("collapse_shape %m [[0, 1], [2]]", "24x8xi32", DATA.reshape(24, 8)),
        ("expand_shape %m [[0], [1, 2], [3]] output_shape [4, 2, 3, 8]", "4x2x3x8xi32", DATA.reshape(4, 2, 3, 8)),
        ("reinterpret_cast %m to offset: [5], sizes: [3, 2], strides: [1, 10]", "3x2xi32, strided<[1, 10], offset: 5>", [[5, 15], [6, 16], [7, 17]]),
        ("cast %m", "*xi32", DATA),
    ],
)  # fmt: skip
def test_views_are_numpys(op, type_, expected):
    joint = "into" if "_shape" in op else "to"
    body = f"%v = memref.{op} : {SOURCE} {joint} memref<{type_}>\n return %v : memref<{type_}>"
    np.testing.assert_array_equal(
        run(host(f"%m: {SOURCE}", body, f"memref<{type_}>"), DATA).results[0], expected
    )


@pytest.mark.parametrize("shift", [0, 4, 3])
def test_memory_is_bytes(shift):
    body = """%bytes = memref.alloc() : memref<32xi8>
      %words = memref.view %bytes[%shift][] : memref<32xi8> to memref<4xi32>
      %halves = memref.view %bytes[%shift][] : memref<32xi8> to memref<8xi16>
      %longs = memref.view %bytes[%shift][] : memref<32xi8> to memref<3xi64>
      memref.copy %m, %words : memref<4xi32> to memref<4xi32>
      return %halves, %longs : memref<8xi16>, memref<3xi64>"""
    words = np.array([1, -2, 70000, 2**30], np.int32)
    result = run(
        host("%m: memref<4xi32>, %shift: index", body, "memref<8xi16>, memref<3xi64>"), words, shift
    )
    assert (result.results[0] == words.view(np.int16)).all()
    assert (result.results[1][:2] == words.view(np.int64)).all()
    assert result.undefined["result", 1].tolist() == [False, False, True]


def test_globals_last_for_one_run_and_realloc_keeps_the_contents():
    text = "memref.global @g : memref<2xindex> = dense<[5, 6]>\n" + host(
        "",
        """%g = memref.get_global @g : memref<2xindex>
        %v = memref.atomic_rmw addi %c8, %g[%c1] : (index, memref<2xindex>) -> index
        %again = memref.get_global @g : memref<2xindex>
        %m = memref.alloc() : memref<2xindex>
        memref.copy %again, %m : memref<2xindex> to memref<2xindex>
        %more = memref.realloc %m : memref<2xindex> to memref<3xindex>
        memref.store %v, %more[%c2] : memref<3xindex>
        return %more : memref<3xindex>""".replace("index", "i64").replace("%c8", "%x"),
        "memref<3xi64>",
    ).replace("@main()", "@main(%x: i64)")
    text = text.replace("2xindex", "2xi64")
    assert [run(text, 8).results[0].tolist() for _ in range(2)] == [[5, 14, 6]] * 2


@pytest.mark.parametrize(
    "update",
    [
        "memref.atomic_rmw addi %one, %counts[%bin] : (i32, memref<5xi32>) -> i32",
        """memref.generic_atomic_rmw %counts[%bin] : memref<5xi32> { ^bb0(%now: i32):
           %next = arith.addi %now, %one : i32
           memref.atomic_yield %next : i32 }""",
    ],
)
def test_atomics_give_each_thread_its_own_ticket(update):
    body = f"""%id = gpu.global_id x
      %one = arith.constant 1 : i32
      %bin = memref.load %bins[%id] : memref<60xindex>
      %old = {update}
      memref.store %old, %tickets[%id] : memref<60xi32>"""
    bins = np.random.default_rng(0).integers(0, 5, 60)
    text = kernel("%bins: memref<60xindex>, %counts: memref<5xi32>, %tickets: memref<60xi32>", body)
    result = run(text, bins, [0] * 5, [0] * 60, grid=(3, 1, 1), block=(20, 1, 1))
    assert not result.faults and (result.args[1] == np.bincount(bins)).all()
    for bin_ in range(5):
        assert sorted(result.args[2][bins == bin_]) == list(range((bins == bin_).sum()))


def test_a_stack_buffer_is_private_to_each_thread():
    body = """%own = memref.alloca() : memref<2xindex>
      memref.store %t, %own[%c1] : memref<2xindex>
      %v = memref.load %own[%c1] : memref<2xindex>
      memref.store %v, %m[%b, %t] : memref<2x5xindex>"""
    result = run(
        kernel("%m: memref<2x5xindex>", body), [[0] * 5] * 2, grid=(2, 1, 1), block=(5, 1, 1)
    )
    assert not result.faults and (result.args[0] == np.arange(5)).all()


@pytest.mark.parametrize(("kind", "negative"), [("maximumf", False), ("minimumf", True)])
@pytest.mark.parametrize("old", [0.0, -0.0])
def test_atomic_extremes_order_the_two_zeros(kind, negative, old):
    body = f"%old = memref.atomic_rmw {kind} %x, %m[] : (f32, memref<f32>) -> f32"
    done = run(host("%m: memref<f32>, %x: f32", body), np.array(old, np.float32), -old)
    assert np.signbit(done.args[0]) == negative


def test_many_threads_queue_at_few_cells_in_their_order():
    body = """%cell = arith.remui %t, %c2 : index
      %x = memref.load %terms[%t] : memref<64xf32>
      %old = memref.atomic_rmw addf %x, %sums[%cell] : (f32, memref<2xf32>) -> f32
      memref.store %old, %terms[%t] : memref<64xf32>"""
    terms = np.random.default_rng(0).random(64, np.float32)
    text = kernel("%terms: memref<64xf32>, %sums: memref<2xf32>", body)
    olds, sums = run(text, terms, np.ones(2, "f"), block=(64, 1, 1)).args
    running = np.vstack([np.ones(2, "f"), terms.reshape(32, 2)]).cumsum(0)
    assert (olds == running[:-1].ravel()).all() and (sums == running[-1]).all()
