import itertools

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import kernel, only_fault, run
from workbench.interpreter.engine import kernels

REVERSE = """%s = memref.alloc() : memref<32xf32, 3>
  %v = memref.load %m[%b, %t] : memref<2x32xf32>
  memref.store %v, %s[%t] : memref<32xf32, 3>
  {}
  %last = arith.constant 31 : index
  %r = arith.subi %last, %t : index
  %w = memref.load %s[%r] : memref<32xf32, 3>
  memref.store %w, %m[%b, %t] : memref<2x32xf32>"""
DATA = np.arange(64, dtype=np.float32).reshape(2, 32)
LAUNCH = {"grid": (2, 1, 1), "block": (32, 1, 1)}


def test_a_barrier_orders_shared_memory():
    result = run(kernel("%m: memref<2x32xf32>", REVERSE.format("gpu.barrier")), DATA, **LAUNCH)
    assert not result.faults and (result.args[0] == DATA[:, ::-1]).all()


def test_a_race_names_both_accesses():
    fault, line = only_fault(kernel("%m: memref<2x32xf32>", REVERSE.format("")), DATA, **LAUNCH)
    assert (fault.kind, fault.element, fault.buffer.space) == ("race", (31,), "workgroup")
    assert "memref.load" in line and (fault.subgroup, fault.lane) == (0, 0)
    assert (fault.other.op, fault.other.subgroup, fault.other.lane) == ("memref.store", 1, 15)
    assert f"line {fault.other.line}" in fault.message


def test_storing_the_same_value_is_no_race():
    body = """memref.store %c8, %m[%c0] : memref<2xindex>
      %v = memref.load %m[%c0] : memref<2xindex>
      memref.store {}, %m[%c1] : memref<2xindex>"""
    zeros = np.zeros(2, np.int64)
    assert not run(kernel("%m: memref<2xindex>", body.format("%v")), zeros, **LAUNCH).faults
    fault, _ = only_fault(kernel("%m: memref<2xindex>", body.format("%b")), zeros, **LAUNCH)
    assert fault.element == (1,) and fault.workgroup != fault.other.workgroup


@pytest.mark.parametrize(
    ("writers", "between", "races"), [(32, "", False), (2, "", True), (2, "gpu.barrier", False)]
)
def test_a_reader_must_follow_one_of_the_equal_stores(writers, between, races):
    body = f"""%writes = arith.cmpi ult, %t, %c{writers} : index
      scf.if %writes {{ memref.store %c8, %m[%c0] : memref<1xindex> }}
      {between}
      %v = memref.load %m[%c0] : memref<1xindex>"""
    assert bool(run(kernel("%m: memref<1xindex>", body), [0], **LAUNCH).faults) == races


def test_each_workgroup_has_an_argument_in_workgroup_memory_to_itself():
    body = REVERSE.format("gpu.barrier").split("\n", 1)[1]
    text = kernel("%m: memref<2x32xf32>, %s: memref<32xf32, 3>", body)
    result = run(text, DATA, DATA[0], **LAUNCH)
    assert not result.faults and (result.args[0] == DATA[:, ::-1]).all()


def test_lanes_of_one_scattered_store_can_race():
    body = """%on = arith.constant dense<true> : vector<16xi1>
      xegpu.store %v, %m[%at], %on : vector<16xf32>, memref<16xf32>, vector<16xindex>, vector<16xi1>"""
    text = kernel("%m: memref<16xf32>, %at: vector<16xindex>, %v: vector<16xf32>", body)
    memory, at = np.zeros(16, np.float32), np.arange(16) // 2
    assert not run(text, memory, at, at.astype(np.float32)).faults
    fault, _ = only_fault(text, memory, at, np.arange(16, dtype=np.float32))
    assert (fault.kind, fault.lane, fault.other.lane) == ("race", 0, 1)


def test_overlapping_tiles_race_where_they_overlap():
    body = """%x = arith.muli %b, %step : index
      %i = arith.index_cast %b : index to i32
      %v = vector.broadcast %i : i32 to vector<8x16xi32>
      %d = xegpu.create_nd_tdesc %m : memref<8x64xi32> -> !xegpu.tensor_desc<8x16xi32>
      xegpu.store_nd %v, %d[0, %x] : vector<8x16xi32>, !xegpu.tensor_desc<8x16xi32>"""
    text, zeros = kernel("%m: memref<8x64xi32>, %step: index", body), np.zeros((8, 64), np.int32)
    assert not run(text, zeros, 16, grid=(4, 1, 1)).faults
    assert only_fault(text, zeros, 15, grid=(4, 1, 1))[0].element == (0, 15)


def accesses_kernel(steps):
    """Step k touches `%m[%at[k, b, t]]` where that is not negative. Each store has its own value."""
    lines = ["%id = gpu.global_id x"]
    for k, step in enumerate(steps):
        access = {
            "read": f"%v{k} = memref.load %m[%i{k}] : memref<12xindex>",
            "write": f"memref.store %x{k}, %m[%i{k}] : memref<12xindex>",
        }
        lines.append(
            "gpu.barrier"
            if step == "barrier"
            else f"""%k{k} = arith.constant {k} : index
              %base{k} = arith.constant {100 * k + 100} : index
              %x{k} = arith.addi %base{k}, %id : index
              %i{k} = memref.load %at[%k{k}, %b, %t] : memref<5x2x3xindex>
              %p{k} = arith.cmpi sge, %i{k}, %c0 : index
              scf.if %p{k} {{ {access[step]} }}"""
        )
    return wb.load(kernel("%m: memref<12xindex>, %at: memref<5x2x3xindex>", "\n".join(lines)))


def races_by_definition(steps, at):
    touched = [
        (at[k, b, t], b, t, steps[:k].count("barrier"), step)
        for k, step in enumerate(steps)
        for b, t in np.ndindex(2, 3)
        if step != "barrier" and at[k, b, t] >= 0
    ]
    return any(
        x[0] == y[0]
        and "write" in (x[4], y[4])
        and (x[1] != y[1] or (x[2] != y[2] and x[3] == y[3]))
        for x, y in itertools.combinations(touched, 2)
    )


@pytest.mark.parametrize("seed", range(12))
def test_races_are_exactly_those_of_the_definition(seed, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(kernels, "BATCH_ELEMENTS", [3, 2**20][seed % 2])
    steps = [*random.choice(["read", "read", "write", "barrier"], 4).tolist(), "write"]
    program = accesses_kernel(steps)
    for _ in range(25):
        at = random.integers(0, 7, (5, 2, 3)) + np.array([[0], [5]])
        at[random.random(at.shape) < 0.6] = -1
        result = run(program, np.zeros(12, np.int64), at, grid=(2, 1, 1), block=(3, 1, 1))
        assert bool(result.faults) == races_by_definition(steps, at), (steps, at)
