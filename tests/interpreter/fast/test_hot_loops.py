"""Loops that run long enough to be compiled."""

import ml_dtypes
import numpy as np
import psutil
import pytest

import workbench as wb
from tests.interpreter.dialects.upstream.oracle import assert_all_stages_agree
from tests.interpreter.fast.scalar_programs import Writer
from tests.interpreter.kernels import host, run
from workbench.interpreter.engine.definitions import USER_DEFINITIONS
from workbench.ir.types import dtype_of, scalar_type

TO_LLVM = (
    "lower-affine,arith-expand,convert-scf-to-cf,convert-vector-to-llvm,convert-to-llvm,"
    "reconcile-unrealized-casts"
)
BUFFER = "memref<1000xi32>"


def late(body, before=""):
    """A running sum over %a, which does something more in iteration 900."""
    loop = f"""%n = arith.constant 1000 : index
      %late = arith.constant 900 : index
      %zero = arith.constant 0 : i32
      {before}
      scf.for %i = %c1 to %n step %c1 {{
        %now = arith.cmpi eq, %i, %late : index
        %h = arith.subi %i, %c1 : index
        %x = memref.load %a[%h] : {BUFFER}
        %y = memref.load %a[%i] : {BUFFER}
        %s = arith.addi %x, %y : i32
        memref.store %s, %a[%i] : {BUFFER}
        {body}
      }}"""
    return host(f"%a: {BUFFER}", loop)


def levels(text):
    trace = wb.load(text).lower(TO_LLVM)
    assert not trace.failure
    return trace[0], trace[3], trace[-1]


@pytest.mark.parametrize("seed", range(2))
def test_random_loops_print_what_mlir_runner_prints(seed):
    assert_all_stages_agree(Writer(seed).program(), f"affine-expand-index-ops,{TO_LLVM}")


SCRATCH = f"%b = memref.alloc() : {BUFFER}"
FAULTS = {
    "an index below zero": (
        "out-of-bounds",
        f"%j = arith.subi %late, %i : index\n memref.store %s, %b[%j] : {BUFFER}",
        901,
    ),
    "an index past the end": (
        "out-of-bounds",
        f"%j = arith.addi %i, %late : index\n memref.store %s, %b[%j] : {BUFFER}",
        100,
    ),
    "a quotient below zero as an index": (
        "out-of-bounds",
        f"""%minus = arith.constant -1 : index
        %by = arith.select %now, %minus, %c1 : index
        %j = arith.divsi %i, %by : index
        memref.store %s, %b[%j] : {BUFFER}""",
        900,
    ),
    "a store after the free": (
        "use-after-free",
        f"memref.store %s, %b[%i] : {BUFFER}\n scf.if %now {{ memref.dealloc %b : {BUFFER} }}",
        901,
    ),
    "a division by zero": (
        "undefined",
        f"""%by = arith.select %now, %zero, %s : i32
        %q = arith.divui %x, %by : i32
        memref.store %q, %b[%i] : {BUFFER}""",
        900,
    ),
    "a vector past the end": (
        "out-of-bounds",
        f"""%v = vector.broadcast %s : i32 to vector<8xi32>
        vector.store %v, %b[%i] : {BUFFER}, vector<8xi32>""",
        993,
    ),
    "a branch on poison": (
        "undefined",
        f"""%by = arith.select %now, %s, %zero : i32
        %t = arith.shli %s, %by : i32
        %is = arith.cmpi eq, %t, %zero : i32
        scf.if %is {{ memref.store %s, %b[%i] : {BUFFER} }}""",
        900,
    ),
}


@pytest.mark.parametrize("case", FAULTS)
def test_a_late_fault_ends_the_run_in_its_iteration(case):
    kind, body, iteration = FAULTS[case]
    wanted = np.where(np.arange(1000) <= iteration, np.arange(1, 1001), 1)
    for stage in levels(late(body, SCRATCH)):
        done = run(stage, np.ones(1000, np.int32))
        assert [fault.kind for fault in done.faults] == [kind]
        np.testing.assert_array_equal(done.args[0], wanted)


@pytest.mark.parametrize("type_", ["i32", "f32", "f64", "f16", "bf16"])
def test_a_late_read_of_unwritten_memory_is_followed_to_its_use(type_):
    add, less = ("addi", "cmpi slt") if type_ == "i32" else ("addf", "cmpf olt")
    scratch = f"memref<1000x{type_}>"
    body = f"""memref.store %one, %b[%i] : {scratch}
      %j = arith.select %now, %c0, %i : index
      %v = memref.load %b[%j] : {scratch}
      %w = arith.{add} %one, %v : {type_}
      memref.store %w, %b[%i] : {scratch}
      %again = memref.load %b[%i] : {scratch}
      %is = arith.{less}, %one, %again : {type_}
      scf.if %is {{ memref.store %s, %a[%c0] : {BUFFER} }}"""
    one = f"%one = arith.constant {1 if type_ == 'i32' else 1.0} : {type_}"
    for stage in levels(late(body, f"%b = memref.alloc() : {scratch}\n{one}")):
        (fault,) = run(stage, np.ones(1000, np.int32)).faults
        assert (fault.kind, fault.element) == ("uninitialized", (0,))


def test_a_late_store_to_a_constant_is_a_fault():
    body = """%g = memref.get_global @g : memref<2xi32>
      %v = memref.load %g[%c1] : memref<2xi32>
      scf.if %now { memref.store %v, %g[%c0] : memref<2xi32> }"""
    text = "memref.global constant @g : memref<2xi32> = dense<[1, 2]>\n" + late(body)
    for stage in levels(text):
        assert [fault.kind for fault in run(stage, np.ones(1000, np.int32)).faults] == ["undefined"]


@pytest.mark.parametrize(
    "loop",
    [
        "scf.while : () -> () { scf.condition(%true) } do { scf.yield }",
        "scf.parallel (%i, %j) = (%c0, %c0) to (%most, %most) step (%c1, %c1) { scf.reduce }",
        "scf.for %i = %c0 to %most step %c1 iter_args(%s = %c0) -> index { scf.yield %i : index }",
    ],
)
def test_an_endless_loop_ends_in_a_timeout(loop):
    constants = f"%true = arith.constant true\n%most = arith.constant {2**63 - 1} : index\n"
    for stage in levels(host("", constants + loop)):
        assert [fault.kind for fault in run(stage, timeout=0.05).faults] == ["timeout"]


@pytest.mark.fast_paths_only
def test_a_run_that_is_kept_holds_no_sandbox():
    """Each reserves 8 GiB of address space."""
    program, process = wb.load(late("")), psutil.Process()
    before = process.memory_info().vms
    runs = [run(program, np.ones(1000, np.int32)) for _ in range(3)]
    assert process.memory_info().vms - before < 2**32
    assert [done.args[0][-1] for done in runs] == [1000] * 3


def test_loops_nest_deeper_than_those_of_python():
    body = f"""%x = memref.load %a[%c0] : {BUFFER}
      %y = arith.addi %x, %one : i32
      memref.store %y, %a[%c0] : {BUFFER}"""
    for depth in range(40):
        body = f"scf.for %i{depth} = %c0 to %c{1 + (depth % 4 == 0)} step %c1 {{ {body} }}"
    for stage in levels(host(f"%a: {BUFFER}", f"%one = arith.constant 1 : i32\n{body}")):
        assert run(stage, np.zeros(1000, np.int32)).args[0][0] == 2**10


def test_affine_loops_and_conditions():
    text = """func.func @main(%a: memref<40x40xi64>, %n: index) {
      affine.for %i = 1 to %n {
        affine.for %j = max affine_map<(i) -> (1, i - 9)>(%i) to min affine_map<(i) -> (40, 2 * i)>(%i) {
          affine.if affine_set<(i, j) : (i + j - 7 >= 0, j mod 3 == 0)>(%i, %j) {
          } else {
            %x = affine.load %a[%i - 1, %j] : memref<40x40xi64>
            %y = affine.load %a[%i, %j floordiv 2] : memref<40x40xi64>
            %s = arith.addi %x, %y : i64
            affine.store %s, %a[%i, %j] : memref<40x40xi64>
          } } }
      return }"""
    given = np.random.default_rng(0).integers(-9, 9, (40, 40))
    wanted = given.copy()
    for i in range(1, 40):
        for j in range(max(1, i - 9), min(40, 2 * i)):
            if i + j < 7 or j % 3:
                wanted[i, j] = wanted[i - 1, j] + wanted[i, j // 2]
    for stage in levels(text):
        np.testing.assert_array_equal(run(stage, given, 40).args[0], wanted)


def test_a_tensor_is_updated_element_by_element():
    text = host(
        "%a: tensor<1000xi32>",
        """%n = arith.constant 1000 : index
        %r = scf.for %i = %c1 to %n step %c1 iter_args(%t = %a) -> tensor<1000xi32> {
          %h = arith.subi %i, %c1 : index
          %x = tensor.extract %t[%h] : tensor<1000xi32>
          %y = tensor.extract %a[%i] : tensor<1000xi32>
          %s = arith.addi %x, %y : i32
          %u = tensor.insert %s into %t[%i] : tensor<1000xi32>
          scf.yield %u : tensor<1000xi32>
        }
        return %r, %a : tensor<1000xi32>, tensor<1000xi32>""",
        "tensor<1000xi32>, tensor<1000xi32>",
    )
    given = np.arange(1000, dtype=np.int32)
    np.testing.assert_array_equal(run(text, given).results, [given.cumsum(), given])


@pytest.mark.parametrize("end", [999, 1000])
def test_an_empty_tensor_is_defined_as_far_as_it_was_filled(end):
    text = host(
        "%n: index",
        """%empty = tensor.empty() : tensor<1000xindex>
        %first = tensor.insert %c1 into %empty[%c0] : tensor<1000xindex>
        %r = scf.for %i = %c1 to %n step %c1 iter_args(%t = %first) -> tensor<1000xindex> {
          %h = arith.subi %i, %c1 : index
          %x = tensor.extract %t[%h] : tensor<1000xindex>
          %third = arith.remui %i, %c3 : index
          %step = scf.index_switch %third -> index
            case 2 { scf.yield %c16 : index }
            case 0 { scf.yield %c4 : index }
            default { scf.yield %c1 : index }
          %s = arith.addi %x, %step : index
          %u = tensor.insert %s into %t[%i] : tensor<1000xindex>
          scf.yield %u : tensor<1000xindex>
        }
        return %r : tensor<1000xindex>""",
        "tensor<1000xindex>",
    )
    done = run(text, end)
    wanted = np.resize([4, 1, 16], end).cumsum() - 3
    np.testing.assert_array_equal(done.results[0][:end], wanted)
    unset = {key: np.flatnonzero(where).tolist() for key, where in done.undefined.items()}
    assert not done.faults and unset == ({} if end == 1000 else {("result", 0): [999]})


def test_an_overflow_that_flags_rule_out_is_poison():
    body = f"""%most = arith.constant {2**31 - 901} : i32
      %t = arith.addi %s, %most overflow<nsw> : i32
      memref.store %t, %b[%i] : {BUFFER}"""
    text = late(body).replace("@main(", f"@main(%b: {BUFFER}, ")
    done = run(text, np.zeros(1000, np.int32), np.ones(1000, np.int32))
    np.testing.assert_array_equal(done.undefined["arg", 0], np.arange(1000) >= 900)


def test_a_users_meaning_holds_in_a_long_loop():
    wb.define_op("arith.addi")(lambda a, b: a - b)
    try:
        done = run(late(""), np.ones(1000, np.int32))
    finally:
        del USER_DEFINITIONS["arith.addi"]
    np.testing.assert_array_equal(done.args[0], 1 - np.arange(1000))


def test_a_value_of_a_long_loop_can_be_watched():
    done = run(late(""), np.ones(1000, np.int32))
    assert done.value("%4", iteration=700) == 702


def test_a_late_assertion_fails_in_its_iteration():
    text = late('%early = arith.cmpi ult, %i, %late : index\ncf.assert %early, "too late"')
    done = run(text, np.ones(1000, np.int32))
    assert [fault.kind for fault in done.faults] == ["assertion"]
    assert done.args[0].max() == 901


def test_a_sieve_in_a_buffer_of_bits():
    text = host(
        "%struck: memref<?xi1>",
        """%n = memref.dim %struck, %c0 : memref<?xi1>
        %true = arith.constant true
        scf.for %i = %c2 to %n step %c1 {
          %is = memref.load %struck[%i] : memref<?xi1>
          scf.if %is {} else {
            %square = arith.muli %i, %i : index
            %end = memref.dim %struck, %c0 : memref<?xi1>
            scf.for %j = %square to %end step %i { memref.store %true, %struck[%j] : memref<?xi1> }
          } }""",
    )
    wanted = [any(n % d == 0 for d in range(2, n)) for n in range(500)]
    assert run(text, np.zeros(500, bool)).args[0].tolist() == wanted


def test_an_unwritten_bit_stays_so_when_it_is_stored():
    body = """%bit = memref.load %b[%i] : memref<1000xi1>
      memref.store %bit, %b[%h] : memref<1000xi1>
      scf.if %now {
        %again = memref.load %b[%h] : memref<1000xi1>
        scf.if %again { memref.store %s, %a[%c0] : memref<1000xi32> } }"""
    done = run(late(body, "%b = memref.alloc() : memref<1000xi1>"), np.ones(1000, np.int32))
    assert [fault.kind for fault in done.faults] == ["uninitialized"]


PARALLEL = {
    "scf.parallel": "scf.parallel (%i, %j) = (%c1, %c0) to (%n, %c32) step (%c1, %c2)",
    "scf.forall": "scf.forall (%i, %j) = (1, 0) to (%n, 32) step (1, 2)",
    "affine.parallel": "affine.parallel (%i, %j) = (1, 0) to (symbol(%n), min(32, 40)) step (1, 2)",
}


@pytest.mark.parametrize("name", PARALLEL)
@pytest.mark.parametrize(("rows", "rounds"), [(100, 1), (3, 300)])
def test_parallel_loops_over_a_flat_buffer(name, rows, rounds):
    text = host(
        "%a: memref<3200xindex>, %n: index, %rounds: index",
        f"""scf.for %round = %c0 to %rounds step %c1 {{ {PARALLEL[name]} {{
          %at = affine.apply affine_map<(i, j) -> (i * 32 + j)>(%i, %j)
          %x = memref.load %a[%at] : memref<3200xindex>
          %y = arith.addi %x, %at : index
          memref.store %y, %a[%at] : memref<3200xindex> }} }}""",
    )
    wanted = np.zeros((100, 32), np.int64)
    wanted[1:rows, ::2] = rounds * np.arange(3200).reshape(100, 32)[1:rows, ::2]
    done = run(text, np.zeros(3200, np.int64), rows, rounds)
    np.testing.assert_array_equal(done.args[0], wanted.ravel())


@pytest.mark.fast_paths_only
def test_long_loops_inside_a_short_parallel_one_are_compiled_with_it(hand_overs):
    text = """func.func private @sum(%a: memref<2x500xi64>, %i: index) {
      affine.for %j = 1 to 500 {
        %x = affine.load %a[%i, %j - 1] : memref<2x500xi64>
        %y = affine.load %a[%i, %j] : memref<2x500xi64>
        %s = arith.addi %x, %y : i64
        affine.store %s, %a[%i, %j] : memref<2x500xi64> }
      return }
    func.func @main(%a: memref<2x500xi64>) {
      affine.for %round = 0 to 2 { affine.parallel (%i) = (0) to (2) {
        func.call @sum(%a, %i) : (memref<2x500xi64>, index) -> () } }
      return }"""
    trace = wb.load(text).lower(
        "lower-affine,inline,convert-scf-to-openmp,canonicalize,convert-scf-to-cf,convert-to-llvm"
    )
    given = np.arange(1000).reshape(2, 500)
    for stage in trace:
        hand_overs.clear()
        done = run(stage, given)
        assert not done.faults and 0 < hand_overs.total() < 5
        np.testing.assert_array_equal(done.args[0], given.cumsum(1).cumsum(1))
    hand_overs.clear()
    assert trace.check(given).verdict == "same"
    assert set(hand_overs) <= {"affine.load", "memref.load", "llvm.load"}, "a check stays compiled"


def test_a_switch_among_blocks():
    text = """func.func @main(%n: i32) -> i32 {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %three = arith.constant 3 : i32
      cf.br ^head(%n, %zero : i32, i32)
    ^head(%i: i32, %sum: i32):
      %next = arith.subi %i, %one : i32
      %third = arith.remsi %i, %three : i32
      cf.switch %third : i32, [default: ^add(%i : i32), 0: ^test, 2: ^add(%three : i32)]
    ^add(%term: i32):
      %more = arith.addi %sum, %term : i32
      cf.br ^head(%next, %more : i32, i32)
    ^test:
      cf.switch %i : i32, [default: ^head(%next, %sum : i32, i32), 0: ^end]
    ^end:
      return %sum : i32 }"""
    for stage in levels(text):
        assert run(stage, 3000).results == [sum(range(1, 3000, 3)) + 3 * 1000]


def each_in_turn(op, source, target, *arrays):
    """The results of an op on the elements of arrays, in a loop that cannot be batched."""
    given, made = (f"memref<{len(arrays[0])}x{type_}>" for type_ in (source, target))
    names = "xyz"[: len(arrays)]
    loads = "\n".join(f"%{name} = memref.load %{name}s[%i] : {given}" for name in names)
    text = host(
        ", ".join([*(f"%{name}s: {given}" for name in names), f"%out: {made}"]),
        f"""%n = memref.dim %out, %c0 : {made}
        scf.for %i = %c0 to %n step %c1 iter_args(%last = %c0) -> index {{
          {loads}
          %r = {op} {", ".join(f"%{name}" for name in names)} : {source}
            {f"to {target}" if target != source else ""}
          memref.store %r, %out[%i] : {made}
          scf.yield %i : index }}""",
    )
    return run(text, *arrays, np.zeros(len(arrays[0]), dtype_of(scalar_type(target)))).args[-1]


@np.errstate(all="ignore")
def test_floats_round_once_in_a_long_loop():
    edges = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-45, 65520, 3e38]
    x = np.append(np.random.default_rng(0).normal(0, 30, 300), edges).astype(np.float32)
    halves, wide = x.astype(np.float16), x.astype(np.float64)
    cases = [
        (("math.exp", "f32", "f32", x), np.exp(wide).astype(np.float32)),
        (("arith.truncf", "f32", "f16", x), halves),
        (("arith.truncf", "f32", "bf16", x), x.astype(ml_dtypes.bfloat16)),
        (("arith.truncf", "f64", "f32", wide * 1.7), (wide * 1.7).astype(np.float32)),
        (("arith.extf", "f16", "f32", halves), halves.astype(np.float32)),
        (("arith.mulf", "f16", "f16", halves, halves[::-1]), halves * halves[::-1]),
        (("arith.maximumf", "f32", "f32", -x, x), np.abs(x)),
        (("arith.bitcast", "f32", "i32", x), x.view(np.int32)),
        (("arith.bitcast", "i64", "f64", wide.view(np.int64)), wide),
    ]
    for case, wanted in cases:
        got, wanted = each_in_turn(*case).astype(np.float64), wanted.astype(np.float64)
        assert list(map(float.hex, got)) == list(map(float.hex, wanted)), case[:3]


def test_a_fused_sum_just_past_a_tie_rounds_once():
    """In f64 the sum is exactly halfway between two f32, and would then round to the even one."""
    x, y, z = (np.full(300, n, np.float32) for n in (1 + 2**-12, 1 + 2**-12, 2**-80))
    assert set(each_in_turn("math.fma", "f32", "f32", x, y, z).tolist()) == {1 + 2**-11 + 2**-23}
