"""Entries, arguments and results, and the user's own functions and ops."""

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import host, kernel, run
from workbench.interpreter.engine import definitions
from workbench.interpreter.user_ops import define_op
from workbench.runs.request import Unsupported

FLOATS = np.arange(6, dtype=np.float32).reshape(2, 3)
TO_LLVM = "convert-linalg-to-loops,convert-scf-to-cf,expand-strided-metadata,convert-to-llvm,reconcile-unrealized-casts"
BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((FLOATS,), r"takes 2 arguments \(memref<2x\?xf32>, i8\), but 1 was given"),
        ((FLOATS.T, 1), "argument 0 .* shape 3×2"),
        ((FLOATS[0], 1), "argument 0 .* shape 3"),
        ((FLOATS.astype(float), 1), r"array of float64. Convert it with .astype\(np.float32\)"),
        ((FLOATS, 1.5), "argument 1 of @main is i8, but was given float64"),
        ((FLOATS, 256), "cannot hold 256"),
        ((FLOATS, "x"), "given a str"),
        (([[1.0], [1.0, 2.0]], 1), "given a list"),
    ],
)
def test_unfit_arguments_are_explained(args, message):
    with pytest.raises(wb.WorkbenchError, match=f"line 2: .*{message}") as raised:
        run(host("%m: memref<2x?xf32>, %n: i8", ""), *args)
    assert raised.value.line == 2


@pytest.mark.parametrize("options", [{"grid": (0, 1)}, {"grid": (1.5,)}, {"block": "x"}, {"level": "warp"}, {"grid": (10**9, 1, 1)}, {"externals": {"f": 1}}])  # fmt: skip
def test_unfit_options_are_explained(options):
    with pytest.raises(wb.WorkbenchError, match=next(iter(options))):
        run(kernel("", ""), **options)


@pytest.mark.parametrize("write", ["memref.store %x, %a[%c1, %c1] : memref<2x3xf32>", "gpu.memset %a, %x : memref<2x3xf32>, f32"])  # fmt: skip
def test_the_callers_arrays_are_never_written(write):
    given = FLOATS.copy()
    result = run(
        host("%a: memref<2x3xf32>, %b: memref<2x3xf32>, %x: f32", write), given, FLOATS, -1
    )
    assert (given == FLOATS).all() and (result.args[1] == FLOATS).all()
    assert (result.args[0] == np.where((FLOATS == 4) | ("memset" in write), -1, FLOATS)).all()


def test_an_entry_takes_and_returns_only_what_numpy_can_hold():
    with pytest.raises(Unsupported, match=r"line 2: @main cannot be the entry.*i128"):
        run(host("", "%n = arith.constant 1 : i128\n return %n : i128", "i128"))


def test_the_entry_is_main_or_the_only_one_that_nothing_calls():
    def functions(*names):
        return "\n".join(
            f"func.func {name}() -> i32 {{ %n = arith.constant {n} : i32\n return %n : i32 }}"
            for n, name in enumerate(names)
        )

    assert run(functions("@a", "@main")).results == [1]
    assert run(functions("private @a", "@b")).results == [1]
    assert run(functions("@a", "@b"), entry="@a").results == [0]
    with pytest.raises(wb.WorkbenchError, match="entry=: a, b"):
        run(functions("@a", "@b"))
    with pytest.raises(wb.WorkbenchError, match=r"no function @c.*There are: a"):
        run(functions("@a"), entry="c")


@pytest.mark.parametrize(
    "middle", ["cse", "drop-equivalent-buffer-results", "buffer-results-to-out-params{modify-public-functions}"]
)  # fmt: skip
def test_every_stage_takes_and_gives_what_the_input_does(middle):
    body = """%twice = linalg.add ins(%a, %a : tensor<2x3xf32>, tensor<2x3xf32>) outs(%a : tensor<2x3xf32>) -> tensor<2x3xf32>
      %w = arith.addi %v, %v : vector<2x2xi32>
      return %twice, %w : tensor<2x3xf32>, vector<2x2xi32>"""
    text = host(
        "%a: tensor<2x3xf32>, %v: vector<2x2xi32>", body, "tensor<2x3xf32>, vector<2x2xi32>"
    )
    text = text.replace("@main", "private @main") if "drop" in middle else text
    trace = wb.load(text).lower(f"{BUFFERIZE},{middle},{TO_LLVM}")
    assert not trace.failure and "llvm.func" in trace[-1].text
    for stage in trace:
        result = run(stage, FLOATS, [[1, 2], [3, 4]])
        assert (result.results[0] == 2 * FLOATS).all() and (result.args[0] == FLOATS).all()
        assert result.results[1].tolist() == [[2, 4], [6, 8]]


def test_externals_write_print_and_return_at_every_stage():
    text = (
        "func.func private @fill(memref<2x3xf32>, i32) -> f32 attributes {llvm.emit_c_interface}\n"
    )
    body = """%m = memref.alloc() : memref<2x3xf32>
      %x = func.call @fill(%m, %n) : (memref<2x3xf32>, i32) -> f32
      return %m, %x : memref<2x3xf32>, f32"""

    def fill(array, n):
        array[...] = FLOATS * n
        print("filled", array.shape)
        return 0.5

    for stage in wb.load(text + host("%n: i32", body, "memref<2x3xf32>, f32")).lower(
        "convert-to-llvm"
    ):
        result = run(stage, 2, externals={"fill": fill})
        assert (result.results[0] == 2 * FLOATS).all() and result.results[1] == 0.5
        assert result.output == "filled (2, 3)\n" and not result.undefined
        with pytest.raises(wb.WorkbenchError, match="@fill raised ZeroDivisionError"):
            run(stage, 2, externals={"fill": lambda *_: 1 / 0})
        with pytest.raises(Unsupported, match="fill is only declared"):
            run(stage, 2)


def test_a_user_gives_an_op_its_meaning(monkeypatch):
    monkeypatch.setitem(definitions.USER_DEFINITIONS, "toy.scale", None)

    @define_op("toy.scale")
    def scale(x, buffer, *, factor):
        buffer[x] = -x
        return x * factor

    body = """%v = "toy.scale"(%t, %a) {factor = 7} : (index, memref<5xindex>) -> index
      memref.store %v, %out[%t] : memref<5xindex>"""
    result = run(
        kernel("%a: memref<5xindex>, %out: memref<5xindex>", body),
        [1] * 5,
        [0] * 5,
        block=(5, 1, 1),
    )
    assert not result.faults
    assert (result.args[0] == -np.arange(5)).all() and (result.args[1] == 7 * np.arange(5)).all()


def test_only_what_arithmetic_reaches_counts_as_rounded():
    body = """%x = memref.load %a[%c0] : memref<1xf16>
      %sum = arith.addf %x, %x : f16
      %wide = arith.extf %sum : f16 to f32
      %view = memref.cast %b : memref<1xf32> to memref<?xf32>
      %loop:2 = scf.for %i = %c0 to %c2 step %c1 iter_args(%p = %y, %q = %y) -> (f32, f32) {
        %square = arith.mulf %q, %q : f32
        scf.yield %p, %square : f32, f32
      }
      memref.store %wide, %view[%c0] : memref<?xf32>
      return %loop#0, %loop#1, %x : f32, f32, f16"""
    result = run(
        host("%a: memref<1xf16>, %b: memref<1xf32>, %y: f32", body, "f32, f32, f16"), [1], [1], 3
    )
    assert result.rounding == {("arg", 1): "f16", ("result", 1): "f32"}


def test_large_outputs_share_no_memory_with_each_other_or_the_caller():
    buffer, vector = "memref<65536xf64>", "vector<65536xf64>"
    body = f"""%x = vector.load %a[%c0] : {buffer}, {vector}
      %square = arith.mulf %x, %x : {vector}
      %sum = arith.addf %square, %x : {vector}
      %last = arith.addf %v, %sum : {vector}
      vector.store %last, %b[%c0] : {buffer}, {vector}
      memref.copy %a, %c : {buffer} to {buffer}
      return %last : {vector}"""
    given = [np.arange(65536.0) + n for n in range(4)]
    result = run(
        host(f"%a: {buffer}, %b: {buffer}, %c: {buffer}, %v: {vector}", body, vector), *given
    )
    x = np.arange(65536.0)
    for output, expected in (
        (result.results[0], x * x + 2 * x + 3),
        (result.args[1], x * x + 2 * x + 3),
        (result.args[2], x),
    ):
        assert (output == expected).all()
        output[...] = 0
    assert all((array == x + n).all() for n, array in enumerate(given))


@pytest.mark.parametrize("size", [4, 2**20])
def test_a_run_is_not_changed_by_later_edits_of_its_arguments(size):
    type_, given = f"memref<{size}xf64>", np.ones(size)
    result = run(host(f"%a: {type_}", f"%x = memref.load %a[%c1] : {type_}"), given)
    given[1] = 2
    assert result.args[0][1] == 1
    result.args[0][1] = 3
    assert (result.value("%0"), given[1], result.args[0][1]) == (1, 2, 3)


def test_a_supplied_function_that_is_declared_otherwise_is_named():
    text = """func.func private @exp(memref<4xf32>)
    func.func @main(%m: memref<4xf32>) { call @exp(%m) : (memref<4xf32>) -> ()
      return }"""
    with pytest.raises(wb.WorkbenchError, match=r"line 4: .*@exp does not take \(memref<4xf32>\)"):
        run(text, np.zeros(4, np.float32))


def test_an_argument_whose_layout_was_normalized_keeps_its_elements():
    tiled = "memref<16xf32, affine_map<(i) -> (i mod 4, i floordiv 4)>>"
    trace = wb.load(f"""func.func @main(%a: {tiled}) {{
      %x = affine.load %a[6] : {tiled}
      affine.store %x, %a[1] : {tiled}
      return }}""").lower("normalize-memrefs")
    assert "memref<4x4xf32>" in trace[1].text
    assert run(trace[1], np.arange(16, dtype="f")).args[0].tolist() == [0, 6, *range(2, 16)]


@pytest.mark.parametrize("shape", ["1x", ""])
def test_one_array_passed_twice_is_one_buffer(shape):
    type_, at = f"memref<{shape}i32>", "%c" if shape else ""
    source = f"""func.func @f(%a: {type_}, %b: {type_}) -> i32 {{
      %c = arith.constant 0 : index
      %k = arith.constant 7 : i32
      memref.store %k, %a[{at}] : {type_}
      %v = memref.load %b[{at}] : {type_}
      return %v : i32
    }}"""
    x = np.zeros((1,) * bool(shape), np.int32)
    for stage in wb.load(source).lower("convert-to-llvm"):
        assert stage.run(x, x).results == [7] and stage.run(x, x.copy()).results == [0]
        assert stage.run(x, x).args[1] == 7 and x == 0
