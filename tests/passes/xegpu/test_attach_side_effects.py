"""`attach-xegpu-layouts` keeps the order and the number of a program's effects on memory."""

import numpy as np
import pytest

import workbench as wb
from tests.passes.xegpu.kernels import assert_gives, lowered, remarks
from tests.passes.xegpu.test_attach_xegpu_layouts import DISTRIBUTE, distributed

BUFFER, TILE = "memref<16x16xf32>", "vector<16x16xf32>"
TWO = f"{BUFFER}, {BUFFER}"
A = np.arange(256, dtype="f").reshape(16, 16)
B = A % 7
ATTACH = f"transfer-to-scatter,attach-xegpu-layouts{{sg-layout=2,2}},{DISTRIBUTE}"
CONSTANTS = """%c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %one = arith.constant 1.0 : f32
  %no = arith.cmpi eq, %c0, %c1 : index"""


def transpose(source, target, name="%v"):
    swap = "{permutation_map = affine_map<(i, j) -> (j, i)>}"
    return f"""{name} = vector.transfer_read {source}[%c0, %c0], %one {swap} : {BUFFER}, {TILE}
      vector.transfer_write {name}, {target}[%c0, %c0] : {TILE}, {BUFFER}
    """


def function(body, name="@main"):
    return f"func.func {name}(%a: {BUFFER}, %b: {BUFFER}) {{ {CONSTANTS}\n{body}\nreturn }}\n"


def kernel(body):
    return f"""gpu.module @m {{ gpu.func @k(%a: {BUFFER}, %b: {BUFFER}) kernel {{
      {CONSTANTS}\n{body}\ngpu.return }} }}
    """


def launch(body, threads="%c1"):
    return f"""gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%t, %u, %w) in (%bx = {threads}, %by = %c1, %bz = %c1) {{ {body}\ngpu.terminator }}"""


GLOBAL = f"%g = memref.get_global @g : {BUFFER}\n"
LAUNCH = f"gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%b : {BUFFER}, %b : {BUFFER})"
# Each program, and what it leaves in %b.
ORDERED = {
    "one buffer passed twice": (function(transpose("%a", "%b"), "private @f") + function(f"call @f(%b, %b) : ({TWO}) -> ()"), B.T),
    "one buffer launched twice": (f"module attributes {{gpu.container_module}} {{ {kernel(transpose('%a', '%b'))} {function(LAUNCH)} }}", B.T),
    "buffers that a loop swaps": (function(f"%r:2 = scf.for %i = %c0 to %c2 step %c1 iter_args(%x = %a, %y = %b) -> ({TWO}) {{ {transpose('%x', '%y')} scf.yield %y, %x : {TWO} }}"), A.T),
    "a selected buffer": (function(f"%x = arith.select %no, %a, %b : {BUFFER}\n" + transpose("%x", "%b")), B.T),
    "another block": (function(transpose("%b", "%a") + f"cf.br ^next(%a : {BUFFER})\n^next(%x: {BUFFER}):\n" + transpose("%x", "%b", "%w")), B),
    "a global between calls": (f'memref.global "private" @g : {BUFFER} = dense<1.0>\n' + function(GLOBAL + transpose("%a", "%g"), "private @put") + function(GLOBAL + transpose("%g", "%b"), "private @get") + function(f"call @put(%a, %b) : ({TWO}) -> ()\ncall @get(%a, %b) : ({TWO}) -> ()"), A),
    "a buffer that a callee makes": (f"func.func private @new() -> {BUFFER} {{ %m = memref.alloc() : {BUFFER}\nreturn %m : {BUFFER} }}\n" + function(f"%m = call @new() : () -> {BUFFER}\n" + transpose("%a", "%m") + transpose("%m", "%b", "%w")), A),
    "gpu.memcpy": (function(transpose("%b", "%a") + f"gpu.memcpy %b, %a : {TWO}"), B.T),
    "a call that reads a private buffer": (function(f"linalg.add ins(%a, %b : {TWO}) outs(%b : {BUFFER})", "private @add") + function(f"%m = memref.alloca() : {BUFFER}\nmemref.copy %a, %m : {BUFFER} to {BUFFER}\n{transpose('%a', '%b')} call @add(%m, %b) : ({TWO}) -> ()"), A + A.T),
}  # fmt: skip


@pytest.mark.parametrize("name", ORDERED)
def test_accesses_stay_in_order(name):
    text, expected = ORDERED[name]
    assert_gives(distributed(wb.load(text), "sg-layout=2,2")[-1], (A, B), 1, expected)


def test_lanes_that_share_an_offset_all_read_before_one_writes():
    types = "memref<16xf32>, vector<16x16xindex>, vector<16x16xi1>"
    program = wb.load(f"""func.func @main(%m: memref<16xf32>) {{
      %at = arith.constant dense<3> : vector<16x16xindex>
      %all = arith.constant dense<true> : vector<16x16xi1>
      %v = xegpu.load %m[%at], %all : {types} -> {TILE}
      %w = arith.addf %v, %v : {TILE}
      xegpu.store %w, %m[%at], %all : {TILE}, {types}
      return }}""")
    stage = distributed(program, "sg-layout=2,2", "cse")[-1]
    assert_gives(stage, (A[0],), 0, np.where(A[0] == 3, 6, A[0]))


def test_different_arguments_need_no_barrier():
    trace = distributed(wb.load(function(transpose("%a", "%b"))), "sg-layout=2,2")
    assert "gpu.barrier" not in trace[-1].text


def storing(index):
    return f"""{transpose("%a", "%b")} %id = {index}
      %n = arith.index_cast %id : index to i32
      %f = arith.sitofp %n : i32 to f32
      memref.store %f, %a[%c0, %id] : {BUFFER}"""


ATOMIC = f"""%old = memref.atomic_rmw addf %one, %a[%c0, %c0] : (f32, {BUFFER}) -> f32
  memref.store %old, %a[%c0, %c1] : {BUFFER}"""


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (function(transpose("%a", "%b") + ATOMIC), "every subgroup would need its result"),
        (kernel(storing("gpu.subgroup_id : index")), "by subgroup or lane id"),
        (kernel(storing("gpu.block_dim x")), "by thread id"),
        (function(launch(transpose("%a", "%b") + 'gpu.printf "x"', "%c2")), "each of the threads"),
    ],
    ids=["atomic", "subgroup_id", "block_dim", "printf"],
)
def test_a_kernel_that_more_subgroups_would_change_is_left_alone(text, reason):
    trace = lowered(wb.load(text), ATTACH)
    assert not trace[2].changed and reason in remarks(trace[2])
    assert trace.check(A, B, block=(1, 1, 1) if "@k" in text else None).verdict == "same"


def test_the_host_keeps_its_own_transfers():
    program = wb.load(function(transpose("%b", "%a") + launch(transpose("%a", "%b", "%k"))))
    trace = lowered(program, ATTACH)
    assert "it runs on the host" in remarks(trace[1])
    assert_gives(trace[-1], (A, B), 1, B)
