"""Threads that branch apart, and loops that run in batches, against plain Python."""

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import host, kernel, run
from workbench.interpreter.engine import loops
from workbench.interpreter.fast import hot_loops

DIVERGENT = """%id = gpu.global_id x
  %n = memref.load %m[%id] : memref<70xindex>
  %collatz:2 = scf.while (%x = %n, %steps = %c0) : (index, index) -> (index, index) {
    %more = arith.cmpi ugt, %x, %c1 : index
    scf.condition(%more) %x, %steps : index, index
  } do {
  ^bb0(%x: index, %steps: index):
    %low = arith.remui %x, %c2 : index
    %even = arith.cmpi eq, %low, %c0 : index
    %next = scf.if %even -> index {
      %half = arith.divui %x, %c2 : index
      scf.yield %half : index
    } else {
      %thrice = arith.muli %x, %c3 : index
      %up = arith.addi %thrice, %c1 : index
      scf.yield %up : index
    }
    %counted = arith.addi %steps, %c1 : index
    scf.yield %next, %counted : index, index
  }
  gpu.barrier
  %sum = scf.for %i = %t to %n step %c3 iter_args(%so_far = %collatz#1) -> index {
    %kind = arith.remui %i, %c4 : index
    %term = scf.index_switch %kind -> index
    case 1 { scf.yield %i : index }
    case 3 { scf.yield %c32 : index }
    default { scf.yield %c1 : index }
    %added = arith.addi %so_far, %term : index
    scf.yield %added : index
  }
  gpu.barrier
  memref.store %sum, %m[%id] : memref<70xindex>"""


def divergent(n, thread):
    x, steps = n, 0
    while x > 1:
        x, steps = 3 * x + 1 if x % 2 else x // 2, steps + 1
    return steps + sum({1: i, 3: 32}.get(i % 4, 1) for i in range(thread, n, 3))


def test_threads_branch_apart_and_meet_again():
    numbers = np.random.default_rng(0).integers(0, 60, 70)
    expected = [divergent(int(n), i % 35) for i, n in enumerate(numbers)]
    for stage in wb.load(kernel("%m: memref<70xindex>", DIVERGENT)).lower(
        "convert-scf-to-cf,canonicalize"
    ):
        result = run(stage, numbers, grid=(2, 1, 1), block=(35, 1, 1))
        assert not result.faults and result.args[0].tolist() == expected


def test_threads_may_choose_different_buffers():
    body = """%p = arith.cmpi ult, %t, %c3 : index
      %m = scf.if %p -> memref<8xindex> { scf.yield %x : memref<8xindex> } else { scf.yield %y : memref<8xindex> }
      %v = memref.load %m[%t] : memref<8xindex>
      %w = arith.addi %v, %c32 : index
      memref.store %w, %m[%t] : memref<8xindex>"""
    x, y = np.arange(8), np.arange(8) * 10
    result = run(kernel("%x: memref<8xindex>, %y: memref<8xindex>", body), x, y, block=(8, 1, 1))
    assert (result.args[0] == x + 32 * (x < 3)).all() and (
        result.args[1] == y + 32 * (x >= 3)
    ).all()


def test_recursion_with_a_depth_for_each_thread():
    text = """func.func private @fib(%n: index) -> index {
        %c1 = arith.constant 1 : index
        %small = arith.cmpi ule, %n, %c1 : index
        cf.cond_br %small, ^done, ^more
      ^done:
        return %n : index
      ^more:
        %a = arith.subi %n, %c1 : index
        %b = arith.subi %a, %c1 : index
        %x = call @fib(%a) : (index) -> index
        %y = call @fib(%b) : (index) -> index
        %sum = arith.addi %x, %y : index
        return %sum : index
      }""" + host(
        "%m: memref<8xindex>",
        "%t = gpu.thread_id x\n %f = func.call @fib(%t) : (index) -> index\n memref.store %f, %m[%t] : memref<8xindex>",
    )
    assert run(text, np.zeros(8, np.int64), block=(8, 1, 1)).args[0].tolist() == [
        0,
        1,
        1,
        2,
        3,
        5,
        8,
        13,
    ]


INDICES = ["i", "j", "i + 1", "j + 1", "i + j", "2 * i", "3", "i floordiv 2", "20 - j"]


@pytest.mark.parametrize("seed", range(40))
def test_a_nest_gives_what_its_iterations_give_in_order(seed, monkeypatch):
    """Whether or not they depend on each other, and whether or not the two memrefs are one buffer."""
    random = np.random.default_rng(seed)
    monkeypatch.setattr(loops, "BATCH_ITERATIONS", int(random.choice([20, 2**17])))
    monkeypatch.setattr(loops, "NARROW_BATCH", 0)
    monkeypatch.setattr(hot_loops, "HOT_STEPS", 2**62)
    written = random.choice(INDICES[:4] if seed % 2 else INDICES, 2).tolist()
    read = written if random.random() < 0.4 else random.choice(INDICES, 2).tolist()
    source = random.choice(["%a", "%b", "%alias"])
    applied = "\n".join(
        f"%x{k} = affine.apply affine_map<(i, j) -> ({index})>(%i, %j)"
        for k, index in enumerate(read + written)
    )
    body = f"""%alias = memref.transpose %a (i, j) -> (j, i) : memref<24x24xi64> to memref<24x24xi64, strided<[1, 24]>>
      %n = arith.constant 11 : index
      %three = arith.constant 3 : i64
      scf.for %i = %c0 to %n step %c1 {{ scf.for %j = %c1 to %n step %c1 {{
        {applied}
        %v = memref.load {source}[%x0, %x1] : memref<24x24xi64{", strided<[1, 24]>" * int(source == "%alias")}>
        %w = arith.muli %v, %three : i64
        memref.store %w, %a[%x2, %x3] : memref<24x24xi64>
      }} }}"""
    a, b = random.integers(1, 99, (2, 24, 24))
    result = run(host("%a: memref<24x24xi64>, %b: memref<24x24xi64>", body), a, b)
    expected = a.copy()
    for i, j in ((i, j) for i in range(11) for j in range(1, 11)):
        at = [eval(e.replace("floordiv", "//"), {"i": i, "j": j}) for e in read + written]
        loaded = {"%a": expected, "%b": b, "%alias": expected.T}[source][at[0], at[1], None]
        expected[at[2], at[3], None] = loaded * 3
    assert not result.faults and (result.args[0] == expected).all()


def test_narrow_and_unsigned_counters():
    body = """%zero = arith.constant 0 : i8
      %one = arith.constant 1 : i8
      %n = scf.for {} %i = %zero to %end step %one iter_args(%count = %c0) -> index : i8 {{
        %next = arith.addi %count, %c1 : index
        scf.yield %next : index
      }}
      return %n : index"""
    assert run(host("%end: i8", body.format(""), "index"), -56).results == [0]
    assert run(host("%end: i8", body.format("unsigned"), "index"), -56).results == [200]


def test_parallel_loops_reduce_and_insert():
    body = """%sum = scf.parallel (%i, %j) = (%c0, %c1) to (%c4, %c8) step (%c1, %c2) init (%c32) -> index {
        %p = arith.muli %i, %j : index
        scf.reduce(%p : index) { ^bb0(%x: index, %y: index):
          %s = arith.addi %x, %y : index
          scf.reduce.return %s : index }
      }
      %flipped = scf.forall (%i) in (4) shared_outs(%out = %in) -> tensor<8xf32> {
        %from = arith.muli %i, %c2 : index
        %to = affine.apply affine_map<(i) -> (6 - i)>(%from)
        %pair = tensor.extract_slice %in[%from] [2] [1] : tensor<8xf32> to tensor<2xf32>
        scf.forall.in_parallel { tensor.parallel_insert_slice %pair into %out[%to] [2] [1] : tensor<2xf32> into tensor<8xf32> }
      }
      return %sum, %flipped : index, tensor<8xf32>"""
    total, flipped = run(
        host("%in: tensor<8xf32>", body, "index, tensor<8xf32>"), list(range(8))
    ).results
    assert total == 32 + 6 * 16 and flipped.tolist() == [6, 7, 4, 5, 2, 3, 0, 1]


def test_a_parallel_loop_whose_bound_differs_within_a_batch(monkeypatch):
    monkeypatch.setattr(loops, "NARROW_BATCH", 0)
    monkeypatch.setattr(hot_loops, "HOT_STEPS", 2**62)
    body = """scf.for %i = %c0 to %c32 step %c1 {
        %sum = scf.parallel (%j) = (%c0) to (%i) step (%c2) init (%c1) -> index {
          scf.reduce(%j : index) { ^bb0(%x: index, %y: index):
            %s = arith.addi %x, %y : index
            scf.reduce.return %s : index }
        }
        memref.store %sum, %m[%i] : memref<32xindex>
      }"""
    found = run(host("%m: memref<32xindex>", body), [0] * 32).args[0]
    assert found.tolist() == [1 + sum(range(0, i, 2)) for i in range(32)]


@pytest.mark.parametrize("end", ["200", "%i"])
def test_an_affine_reduction_in_a_parallel_loop(end):
    body = f"""affine.parallel (%i) = (0) to (200) {{
        %sum = affine.parallel (%j) = (0) to ({end}) reduce ("addi") -> i64 {{
          %x = affine.load %a[%i, %j] : memref<200x200xi64>
          affine.yield %x : i64 }}
        affine.store %sum, %sums[%i] : memref<200xi64> }}"""
    a = np.random.default_rng(0).integers(-9, 9, (200, 200))
    found = run(host("%a: memref<200x200xi64>, %sums: memref<200xi64>", body), a, [0] * 200).args[1]
    np.testing.assert_array_equal(found, (a if end == "200" else np.tril(a, -1)).sum(1))


def test_every_stage_of_a_lowering_through_openmp():
    body = """%zero = arith.constant 0 : i64
      %sum = scf.parallel (%i) = (%c1) to (%c32) step (%c1) init (%zero) -> i64 {
        scf.parallel (%j, %k) = (%c0, %c0) to (%c16, %c2) step (%c2, %c1) {
          %x = memref.load %a[%i, %j, %k] : memref<32x16x2xi64>
          %y = arith.addi %x, %x : i64
          memref.store %y, %a[%i, %j, %k] : memref<32x16x2xi64>
        }
        %z = memref.load %a[%i, %c0, %c1] : memref<32x16x2xi64>
        scf.reduce(%z : i64) { ^bb0(%p: i64, %q: i64):
          %s = arith.addi %p, %q : i64
          scf.reduce.return %s : i64 }
      }
      return %sum : i64"""
    trace = wb.load(host("%a: memref<32x16x2xi64>", body, "i64")).lower(
        "convert-scf-to-openmp,finalize-memref-to-llvm,convert-openmp-to-llvm,convert-to-llvm,"
        "reconcile-unrealized-casts"
    )
    assert not trace.failure and "omp.wsloop" in trace[-1].text
    given = np.arange(1024).reshape(32, 16, 2)
    wanted = given.copy()
    wanted[1:, ::2] *= 2
    for stage in trace:
        done = run(stage, given)
        assert done.results == [wanted[1:, 0, 1].sum()] and (done.args[0] == wanted).all()
