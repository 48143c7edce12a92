"""Iterations of a parallel loop that touch one element are a race, and no others are."""

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import host, kernel, run

LOOPS = {
    "scf.parallel": "scf.parallel (%i) = (%c0) to (%n) step (%c1)",
    "scf.forall": "scf.forall (%i) in (%n)",
    "affine.parallel": "affine.parallel (%i) = (0) to (symbol(%n))",
}
TO_OPENMP = "convert-scf-to-openmp"
TO_LLVM = "finalize-memref-to-llvm,convert-arith-to-llvm,convert-func-to-llvm,canonicalize"
ROW = "memref<?xi64>"


def looped(body, loop="scf.parallel"):
    """Over the elements of %at, which holds an index into %a for each iteration."""
    text = f"""%n = memref.dim %at, %c0 : memref<?xindex>
      {LOOPS[loop]} {{
        %j = memref.load %at[%i] : memref<?xindex>
        %own = arith.index_cast %i : index to i64
        %seven = arith.constant 7 : i64
        {body}
      }}"""
    return wb.load(host(f"%a: {ROW}, %at: memref<?xindex>", text))


ADD = f"""%old = memref.load %a[%j] : {ROW}
  %new = arith.addi %old, %seven : i64
  memref.store %new, %a[%j] : {ROW}"""


def kinds(program, at):
    return [fault.kind for fault in run(program, np.zeros(len(at), int), np.array(at)).faults]


@pytest.mark.parametrize("loop", [*LOOPS, "omp.wsloop"])
@pytest.mark.parametrize("count", [4, 700])
def test_one_late_collision_is_found_and_the_answer_is_that_in_order(loop, count):
    program = looped(ADD, loop if loop in LOOPS else "scf.parallel")
    program = program if loop in LOOPS else program.lower(TO_OPENMP)[-1]
    at = np.random.default_rng(0).permutation(count)
    assert kinds(program, at) == []
    at[-1] = at[1]
    result = run(program, np.zeros(count, int), at)
    fault = result.faults[0]
    assert (fault.kind, fault.op, fault.other.op) == ("race", "memref.load", "memref.store")
    assert fault.element == (at[1],) and fault.went_on
    assert f"iteration {count - 1} of" in fault.message and "iteration 1." in fault.message
    assert (result.args[0] == 7 * np.bincount(at, minlength=count)).all()


@pytest.mark.parametrize(
    ("body", "is_race"),
    [
        (f"memref.store %own, %a[%j] : {ROW}", True),
        (f"memref.store %seven, %a[%j] : {ROW}", False),
        (f"memref.store %seven, %a[%j] : {ROW}\n %v = memref.load %a[%j] : {ROW}", False),
        (f"memref.store %seven, %a[%j] : {ROW}\n {ADD}", True),
        (f"%v = memref.load %a[%j] : {ROW}", False),
        (f"%v = memref.load %a[%c1] : {ROW}\n memref.store %own, %a[%i] : {ROW}", True),
        (f"%v = memref.load %a[%c3] : {ROW}\n memref.store %own, %a[%i] : {ROW}", True),
        (f"%v = memref.atomic_rmw addi %own, %a[%j] : (i64, {ROW}) -> i64", False),
        (f"%v = memref.atomic_rmw addi %own, %a[%j] : (i64, {ROW}) -> i64\n {ADD}", True),
        (
            """%t = memref.alloca() : memref<i64>
            memref.store %own, %t[] : memref<i64>
            %v = memref.load %t[] : memref<i64>""",
            False,
        ),
    ],
)
def test_which_accesses_conflict(body, is_race):
    assert set(kinds(looped(body), [0, 0, 0, 0])) == ({"race"} if is_race else set())


@pytest.mark.parametrize(("step", "faults"), [(4, []), (3, ["race"])])
def test_tiles_conflict_only_where_they_overlap(step, faults):
    tile = "memref<4xi64, strided<[1], offset: ?>>"
    body = f"""scf.forall (%i) = (0) to (12) step ({step}) {{
        %tile = memref.subview %a[%i] [4] [1] : memref<16xi64> to {tile}
        linalg.add ins(%tile, %tile : {tile}, {tile}) outs(%tile : {tile})
      }}"""
    for stage in wb.load(host("%a: memref<16xi64>", body)).lower("convert-linalg-to-loops"):
        assert list({fault.kind for fault in run(stage, np.arange(16)).faults}) == faults


@pytest.mark.parametrize(("index", "line"), [("%i, %j", None), ("%i, %c0", 12), ("%c0, %j", 11)])
def test_a_nest_blames_the_loop_whose_iterations_conflict(index, line):
    body = f"""%one = arith.constant 1 : i64
      scf.parallel (%i) = (%c0) to (%c32) step (%c1) {{
      scf.parallel (%j) = (%c0) to (%c32) step (%c1) {{
        %old = memref.load %a[{index}] : memref<32x32xi64>
        %new = arith.addi %old, %one : i64
        memref.store %new, %a[{index}] : memref<32x32xi64>
      }} }}"""
    program = wb.load(host("%a: memref<32x32xi64>", body))
    result = run(program, np.zeros((32, 32), int))
    assert result.args[0].sum() == 1024
    assert bool(result.faults) == bool(line)
    assert all(f"scf.parallel at line {line + 1}," in fault.message for fault in result.faults)


def test_a_loop_that_runs_again_does_not_conflict_with_its_last_run():
    body = f"""scf.for %round = %c0 to %c4 step %c1 {{
        scf.parallel (%i) = (%c0) to (%c4) step (%c1) {{
          %j = arith.xori %i, %round : index
          %seven = arith.constant 7 : i64
          {ADD}
      }} }}"""
    result = run(host(f"%a: {ROW}", body), np.zeros(4, int))
    assert not result.faults and (result.args[0] == 28).all()


def test_bounds_that_differ_between_threads():
    body = """scf.parallel (%i) = (%c0) to (%t) step (%c1) {
        memref.store %i, %a[%t] : memref<4xindex>
      }"""
    text, data = kernel("%a: memref<4xindex>", body), np.zeros(4, int)
    assert not run(text, data, block=(2, 1, 1)).faults
    (fault,) = run(text, data, block=(3, 1, 1)).faults
    assert (fault.kind, fault.lane) == ("race", 2)


@pytest.mark.parametrize("pipeline", [TO_OPENMP, f"{TO_OPENMP},{TO_LLVM}"])
def test_an_openmp_reduction_is_no_conflict(pipeline):
    body = f"""%zero = arith.constant 0 : i64
      %sum = scf.parallel (%i) = (%c0) to (%c8) step (%c1) init (%zero) -> i64 {{
        %v = memref.load %a[%i] : {ROW}
        scf.reduce(%v : i64) {{
        ^add(%x: i64, %y: i64):
          %z = arith.addi %x, %y : i64
          scf.reduce.return %z : i64
        }}
      }}
      return %sum : i64"""
    result = run(wb.load(host(f"%a: {ROW}", body, "i64")).lower(pipeline)[-1], np.arange(8))
    assert (result.faults, result.results) == ([], [28])


@pytest.mark.parametrize(
    ("step", "source", "faults"), [(4, "0", []), (3, "0", ["race"]), (3, "%i", [])]
)
def test_slices_of_a_shared_output_may_overlap_only_where_they_agree(step, source, faults):
    body = f"""%r = scf.forall (%i) = (0) to (12) step ({step}) shared_outs(%o = %a) -> {{t}} {{
        %tile = tensor.extract_slice %a[{source}] [4] [1] : {{t}} to tensor<4xi64>
        scf.forall.in_parallel {{
          tensor.parallel_insert_slice %tile into %o[%i] [4] [1] : tensor<4xi64> into {{t}}
        }}
      }}
      return %r : {{t}}""".replace("{t}", "tensor<16xi64>")
    result = run(host("%a: tensor<16xi64>", body, "tensor<16xi64>"), np.arange(16))
    assert [fault.kind for fault in result.faults] == faults


@pytest.mark.parametrize("seed", range(20))
def test_random_reads_and_writes_conflict_just_when_their_sets_meet(seed):
    reads, writes = np.random.default_rng(seed).integers(0, 30, (2, 4))
    body = f"""%k = arith.addi %i, %c4 : index
      %w = memref.load %at[%k] : memref<?xindex>
      %v = memref.load %a[%j] : {ROW}
      memref.store %own, %a[%w] : {ROW}"""
    program = wb.load(looped(body).text.replace("to (%dim)", "to (%c4)"))
    meet = any(
        writes[i] in (reads[j], writes[j]) for i in range(4) for j in range(4) if i != j
    )  # fmt: skip
    assert bool(run(program, np.full(30, -1), np.append(reads, writes)).faults) == meet
