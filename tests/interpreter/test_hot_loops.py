"""Loops that run long enough to be written out as Python."""

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import host, run
from tests.interpreter.scalar_programs import Writer
from tests.interpreter.upstream.oracle import assert_all_stages_agree
from workbench.interpreter.definitions import USER_DEFINITIONS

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


@pytest.mark.parametrize("seed", range(6))
def test_random_loops_print_what_mlir_runner_prints(seed):
    assert_all_stages_agree(Writer(seed).program(), TO_LLVM)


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
        "scf.for %i = %c0 to %most step %c1 iter_args(%s = %c0) -> index { scf.yield %i : index }",
    ],
)
def test_an_endless_loop_ends_in_a_timeout(loop):
    constants = f"%true = arith.constant true\n%most = arith.constant {2**63 - 1} : index\n"
    for stage in levels(host("", constants + loop)):
        assert [fault.kind for fault in run(stage, timeout=0.05).faults] == ["timeout"]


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
