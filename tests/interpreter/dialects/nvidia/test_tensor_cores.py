"""Tensor-core ops against the PTX ISA's formulas, which are written out here one by one."""

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import kernel, run
from tests.support import CASES
from tests.views.of_ir.test_layout_view import clicked
from workbench.ir.types import dtype_of, scalar_type
from workbench.layouts.nvidia.family import FAMILY

GROUP, THREAD = (each[:, None] for each in np.divmod(np.arange(32), 4))

# For each shape and width: how many elements a lane has of A and of B, and their rows and columns.
TABLES = {
    (16, 8, 16, 16): (
        (8, lambda i: (GROUP + 8 * np.isin(i, (2, 3, 6, 7)), THREAD * 2 + (i & 1) + 8 * (i >= 4))),
        (4, lambda i: (THREAD * 2 + (i & 1) + 8 * (i >= 2), GROUP)),
    ),
    (16, 8, 8, 16): (
        (4, lambda i: (GROUP + 8 * (i >= 2), THREAD * 2 + (i & 1))),
        (2, lambda i: (THREAD * 2 + i, GROUP)),
    ),
    (16, 8, 8, 32): (
        (4, lambda i: (GROUP + 8 * (i % 2), THREAD + 4 * (i >= 2))),
        (2, lambda i: (THREAD + 4 * i, GROUP)),
    ),
    (16, 8, 4, 32): ((2, lambda i: (GROUP + 8 * i, THREAD)), (1, lambda i: (THREAD, GROUP))),
    (16, 8, 32, 8): (
        (16, lambda i: (GROUP + 8 * (i % 8 >= 4), THREAD * 4 + (i & 3) + 16 * (i >= 8))),
        (8, lambda i: (THREAD * 4 + (i & 3) + 16 * (i >= 4), GROUP)),
    ),
    (8, 8, 16, 8): (
        (4, lambda i: (GROUP, THREAD * 4 + i)),
        (4, lambda i: (THREAD * 4 + i, GROUP)),
    ),
    (16, 8, 64, 4): (
        (32, lambda i: (GROUP + 8 * (i % 16 >= 8), THREAD * 8 + (i & 7) + 32 * (i >= 16))),
        (16, lambda i: (THREAD * 8 + (i & 7) + 32 * (i >= 8), GROUP)),
    ),
    (8, 8, 4, 64): ((1, lambda i: (GROUP, THREAD)), (1, lambda i: (THREAD, GROUP))),
}


def tables(m, n, k, width):
    accumulator = (m // 4, lambda i: (GROUP + 8 * (i >= 2), THREAD * 2 + (i & 1)))
    return [at(np.arange(count)) for count, at in (*TABLES[m, n, k, width], accumulator)]


def matrices(m, n, k, factor, total):
    rng = np.random.default_rng(k)
    shapes = {"a": (m, k), "b": (k, n), "c": (m, n)}
    dtypes = (dtype_of(scalar_type(each)) for each in (factor, factor, total))
    return [rng.integers(-4, 5, s).astype(t) for s, t in zip(shapes.values(), dtypes, strict=True)]


def mma_kernel(shape, factor, total, shares):
    """Each lane loads its row of each argument, and stores the product over that of C."""
    run_ = max(32 // scalar_type(factor).width, 1)
    parameters, lines, types = [], [], []
    for name, share, type_ in zip("abc", shares, (factor, factor, total), strict=True):
        each = 2 if name == "c" else run_
        row = f"{share.shape[1]}x{type_}"
        types.append(f"vector<{share.shape[1] // each}x{each}x{type_}>")
        parameters.append(f"%all_{name}: memref<32x{row}>")
        lines += [
            f"%row_{name} = vector.load %all_{name}[%t, %c0] : memref<32x{row}>, vector<{row}>",
            f"%m{name} = vector.shape_cast %row_{name} : vector<{row}> to {types[-1]}",
        ]
    flag = ", tf32Enabled" * (factor == "f32")
    lines += [
        f"%d = nvgpu.mma.sync(%ma, %mb, %mc) {{mmaShape = {list(shape)}{flag}}}",
        f"  : ({', '.join(types)}) -> {types[2]}",
        f"%out = vector.shape_cast %d : {types[2]} to vector<{row}>",
        f"vector.store %out, %all_c[%t, %c0] : memref<32x{row}>, vector<{row}>",
    ]
    return wb.load(kernel(", ".join(parameters), "\n".join(lines)))


@pytest.mark.parametrize(
    ("shape", "factor", "total"),
    [
        ((16, 8, 16), "f16", "f16"),
        ((16, 8, 16), "f16", "f32"),
        ((16, 8, 8), "f16", "f32"),
        ((16, 8, 16), "bf16", "f32"),
        ((16, 8, 8), "f32", "f32"),
        ((16, 8, 4), "f32", "f32"),
        ((16, 8, 32), "i8", "i32"),
        ((8, 8, 16), "i8", "i32"),
        ((16, 8, 64), "i4", "i32"),
        ((8, 8, 4), "f64", "f64"),
    ],
)
def test_mma_sync_in_nvgpu_and_nvvm(shape, factor, total):
    a, b, c = operands = matrices(*shape, factor, total)
    where = tables(*shape, scalar_type(factor).width)
    shares = [matrix[at] for matrix, at in zip(operands, where, strict=True)]
    expected = (a.astype(float) @ b.astype(float) + c)[where[2]]
    stages = [program := mma_kernel(shape, factor, total, shares)]
    if factor != "bf16":  # which MLIR 22 does not lower
        stages.append(program.lower("convert-nvgpu-to-nvvm")[-1])
        assert "nvvm.mma.sync" in stages[1].text
    for stage in stages:
        result = run(stage, *shares)
        assert not result.faults
        np.testing.assert_array_equal(result.args[2], expected)


def nvvm_product(name, types, registers, attributes, shares):
    """Runs one NVVM multiply on registers that are loaded as they lie in the shares."""
    lines, operands = [], []
    for role, (count, type_), share in zip("xyz", registers, shares, strict=True):
        first = f"%p{role} = llvm.getelementptr %{role}[%i] : (!llvm.ptr, i64) -> !llvm.ptr"
        lines.append(f"{first}, !llvm.array<{count} x {type_}>")
        for n in range(count):
            lines += [
                f"%q{role}{n} = llvm.getelementptr %p{role}[{n}] : (!llvm.ptr) -> !llvm.ptr, {type_}",
                f"%{role}{n} = llvm.load %q{role}{n} : !llvm.ptr -> {type_}",
            ]
            operands.append((f"%{role}{n}", type_))
        assert share[0].nbytes == 4 * count
    result = f"!llvm.struct<({', '.join([type_] * count)})>"
    values, given = (", ".join(each) for each in zip(*operands, strict=True))
    sizes = ", ".join(str(count) for count, _ in registers)
    lines += [
        f"""%d = "nvvm.mma.sync"({values}) <{{shape = #nvvm.shape<{name}>, {attributes}
          layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>,
          multiplicandAPtxType = #nvvm.mma_type<{types[0]}>,
          multiplicandBPtxType = #nvvm.mma_type<{types[1]}>,
          operandSegmentSizes = array<i32: {sizes}>}}> : ({given}) -> {result}""",
        f"llvm.store %d, %pz : {result}, !llvm.ptr",
    ]
    body = "\n".join(["%i = arith.index_cast %t : index to i64", *lines])
    return run(kernel("%x: !llvm.ptr, %y: !llvm.ptr, %z: !llvm.ptr", body), *shares).args[2]


def test_nvvm_takes_bf16_in_words():
    a, b, c = operands = matrices(16, 8, 16, "bf16", "f32")
    where = tables(16, 8, 16, 16)
    shares = [matrix[at] for matrix, at in zip(operands, where, strict=True)]
    registers = [(4, "i32"), (2, "i32"), (4, "f32")]
    found = nvvm_product("m = 16, n = 8, k = 16", ["bf16"] * 2, registers, "", shares)
    np.testing.assert_array_equal(found, (a.astype("f4") @ b.astype("f4") + c)[where[2]])


@pytest.mark.parametrize(
    ("mode", "expected"), [("satfinite", 2**31 - 1), ("wrapped", 3200 - 2**31)]
)
def test_unsigned_bytes_and_what_a_sum_does_on_overflow(mode, expected):
    shares = [
        np.full((32, 4), 200, "u1"),
        np.ones((32, 4), "i1"),
        np.full((32, 2), 2**31 - 1, "i4"),
    ]
    registers = [(1, "i32"), (1, "i32"), (2, "i32")]
    attribute = f"intOverflowBehavior = #nvvm.mma_int_overflow<{mode}>,"
    found = nvvm_product("m = 8, n = 8, k = 16", ["u8", "s8"], registers, attribute, shares)
    assert (found == expected - (mode == "wrapped")).all()


def test_tf32_ignores_the_last_13_bits():
    shares = [np.full((32, 2), 1 + 2**-10 + 2**-11, "f4"), np.ones((32, 1), "f4")]
    shares.append(np.zeros((32, 4), "f4"))
    result = run(mma_kernel((16, 8, 4), "f32", "f32", shares), *shares)
    assert (result.args[2] == 4 * (1 + 2**-10)).all()


def test_a_multiply_needs_a_whole_warp():
    shares = [np.zeros((32, count), "f2") for count in (8, 4, 4)]
    (fault,) = run(mma_kernel((16, 8, 16), "f16", "f16", shares), *shares, block=(8, 1, 1)).faults
    assert "needs a warp of 32 lanes" in fault.message


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_ldmatrix_gives_each_lane_two_elements_of_each_matrix(count, transposed):
    shared, held = "memref<32x16xf16, 3>", f"{count}x2xf16"
    body = f"""%row = memref.load %rows[%t] : memref<32xindex>
      %v = nvgpu.ldmatrix %s[%row, %column] {{numTiles = {count} : i32,
        transpose = {str(transposed).lower()}}} : {shared} -> vector<{held}>
      vector.store %v, %out[%t, %c0, %c0] : memref<32x{held}>, vector<{held}>"""
    parameters = f"%s: {shared}, %rows: memref<32xindex>, %column: index, %out: memref<32x{held}>"
    data, rows = (
        np.arange(512, dtype="f2").reshape(32, 16),
        np.random.default_rng(0).permutation(32),
    )
    tiles = data[rows, 8:].reshape(4, 8, 8)[:count]
    tiles = tiles.mT if transposed else tiles
    rows[8 * count :] = 10**6  # the other lanes' addresses are not used
    out = np.zeros((32, count, 2), "f2")
    for stage in wb.load(kernel(parameters, body)).lower("convert-nvgpu-to-nvvm"):
        result = run(stage, data, rows, 8, out)
        assert not result.faults
        expected = tiles[:, GROUP, THREAD * 2 + np.arange(2)].transpose(1, 0, 2)
        np.testing.assert_array_equal(result.args[3], expected)
        assert [fault.kind for fault in run(stage, data, rows, 4, out).faults] == ["misaligned"]


def copying(steps, threads=32):
    """Copies rows of %g to %s (`copy N`), and reads its own or the next thread's (`read N`)."""
    shared, lines = f"memref<2x{threads}x4xf32, 3>", []
    source = shared.replace(", 3", "")
    for n, (verb, *number) in enumerate(map(str.split, steps.split(","))):
        at = f"%c{number[0]}, %t, %c0" if number else ""
        lines.append(
            {
                "copy": f"%k{n} = nvgpu.device_async_copy %g[{at}], %s[{at}], 4, %n "
                f": {source} to {shared}",
                "commit": f"%k{n} = nvgpu.device_async_create_group %k0",
                "wait": f"nvgpu.device_async_wait %k1 {{numGroups = {''.join(number)} : i32}}",
                "barrier": "gpu.barrier",
            }.get(verb)
            or f"""%v{n} = vector.load %s[{at.replace("%t", "%t" if verb == "read" else "%other")}]
              : {shared}, vector<4xf32>
            vector.store %v{n}, %out[{at}] : {source}, vector<4xf32>"""
        )
    start = f"%s = memref.alloc() : {shared}\n %other = arith.xori %t, %c1 : index\n"
    text = kernel(f"%g: {source}, %n: index, %out: {source}", start + "\n".join(lines))
    return wb.load(text).lower("convert-nvgpu-to-nvvm")


@pytest.mark.parametrize(
    ("steps", "complaint"),
    [
        ("copy 0, commit, wait 0, read 0", None),
        ("copy 0, commit, read 0", "before the wait"),
        ("copy 0, commit, barrier, read 0, wait 0", "before the wait"),
        ("copy 0, commit, copy 1, wait 0, read 1", "before the wait"),
        ("copy 0, commit, copy 1, commit, wait 1, read 0", None),
        ("copy 0, commit, copy 1, commit, wait 1, read 1", "before the wait"),
        ("copy 0, commit, commit, wait 1, read 0", None),
        ("copy 0, commit, wait 0, barrier, other 0", None),
        ("copy 0, commit, barrier, wait 0, other 0", "no barrier"),
    ],
)
def test_a_copy_may_be_read_only_after_its_wait(steps, complaint):
    data = np.arange(256, dtype="f4").reshape(2, 32, 4)
    for stage in copying(steps):
        faults = run(stage, data, 4, 0 * data, block=(32, 1, 1)).faults
        assert [fault.kind for fault in faults] == ["race"] * bool(complaint)
        assert all(complaint in fault.message for fault in faults)


@pytest.mark.parametrize("count", [0, 3, 4])
def test_a_copy_fills_with_zeros_what_it_does_not_read(count):
    data = np.arange(1, 257, dtype="f4").reshape(2, 32, 4)
    for stage in copying("copy 0, commit, wait 0, read 0"):
        result = run(stage, data, count, data.copy(), grid=(3, 1, 1), block=(32, 1, 1))
        assert not result.faults
        np.testing.assert_array_equal(result.args[2][0], data[0] * (np.arange(4) < count))


@pytest.mark.parametrize("layout", ["row", "col"])
@pytest.mark.parametrize(
    ("shape", "name", "factor", "total", "counts"),
    [
        ((16, 16, 16), "f16", "f16", "f32", (8, 8, 8)),
        ((32, 8, 16), "f16", "f16", "f32", (8, 8, 8)),
        ((16, 16, 8), "tf32", "f32", "f32", (4, 4, 8)),
        ((16, 16, 16), "s8", "i8", "i32", (2, 2, 8)),
        ((8, 32, 16), "s8", "i8", "i32", (1, 4, 8)),
    ],
)
def test_wmma(shape, name, factor, total, counts, layout):
    a, b, c = matrices(*shape, factor, total)
    stored = [np.ascontiguousarray(x.T if layout == "col" else x) for x in (a, b, c)]
    sizes = "m = {} : i32, n = {} : i32, k = {} : i32".format(*shape)
    order, sum_ = f"#nvvm.mma_layout<{layout}>", total.replace("i", "s")
    register = "vector<2xf16>" if name == "f16" else "i32"
    lines, operands = [], []
    for role, count, data in zip("abc", counts, stored, strict=True):
        type_, element = (total, sum_) if role == "c" else (register, name)
        struct = f"!llvm.struct<({', '.join([type_] * count)})>"
        lines += [
            f"%s{role} = arith.constant {data.shape[1]} : i32",
            f"""%f{role} = nvvm.wmma.load %p{role}, %s{role} {{{sizes}, layout = {order},
              eltype = #nvvm.mma_type<{element}>, frag = #nvvm.mma_frag<{role}>}}
              : (!llvm.ptr) -> {struct}""",
            *(f"%r{role}{n} = llvm.extractvalue %f{role}[{n}] : {struct}" for n in range(count)),
        ]
        operands += [(f"%r{role}{n}", type_) for n in range(count)]
    values, types = (", ".join(each) for each in zip(*operands, strict=True))
    lines += [
        f"""%d = nvvm.wmma.mma {values} {{{sizes}, layoutA = {order}, layoutB = {order},
          eltypeA = #nvvm.mma_type<{name}>, eltypeB = #nvvm.mma_type<{sum_}>}}
          : ({types}) -> {struct}""",
        *(f"%d{n} = llvm.extractvalue %d[{n}] : {struct}" for n in range(8)),
        f"""nvvm.wmma.store %pc, %sc, {", ".join(f"%d{n}" for n in range(8))} {{{sizes},
          layout = {order}, eltype = #nvvm.mma_type<{sum_}>}} : !llvm.ptr{f", {total}" * 8}""",
    ]
    result = run(
        kernel("%pa: !llvm.ptr, %pb: !llvm.ptr, %pc: !llvm.ptr", "\n".join(lines)), *stored
    )
    expected = a.astype(float) @ b + c
    assert not result.faults
    np.testing.assert_array_equal(result.args[2], expected.T if layout == "col" else expected)


@pytest.mark.parametrize("uses_nvgpu", ["true", "false"])
def test_a_tiled_matmul_checks_from_linalg_up_to_the_binary(uses_nvgpu):
    text = (CASES / "beyond" / "tiled-matmul.mlir").read_text()
    trace = wb.load(text if uses_nvgpu == "true" else text.replace("[16, 8]", "[16, 16]")).lower(
        f"transform-interpreter,fold-memref-alias-ops,convert-vector-to-gpu{{use-nvgpu={uses_nvgpu}}},"
        "gpu-lower-to-nvvm-pipeline{cubin-format=isa cubin-chip=sm_80 cubin-features=+ptx76}"
    )
    binary = next(at for at, stage in enumerate(trace) if "gpu.binary" in stage.text)
    assert ("nvvm.mma.sync" if uses_nvgpu == "true" else "nvvm.wmma.mma") in trace[binary - 1].text
    a, b, c = matrices(32, 16, 32, "f16", "f32")
    report = trace.check(a, b.T.copy(), c)
    assert [each.mark for each in report.findings[:binary]] == ["same"] * binary
    np.testing.assert_array_equal(run(trace[binary - 1], a, b.T.copy(), c).args[2], a @ b + c)


def tiled(factor, total):
    text = (CASES / "beyond" / "tiled-matmul.mlir").read_text()
    return text.replace("xf32", f"x{total}").replace("xf16", f"x{factor}")


def test_rounding_to_tf32_is_not_blamed_and_hides_nothing():
    text = tiled("f32", "f32").replace("[16, 8]", "[16, 16]").replace("0, 16]", "0, 8]")
    trace = wb.load(text).lower(
        "transform-interpreter,fold-memref-alias-ops,convert-vector-to-gpu,gpu-kernel-outlining,"
        "convert-scf-to-cf,lower-affine,convert-gpu-to-nvvm"
    )
    report = trace.check(effort=0)
    assert (report.verdict, report.notes[-1]) == ("same", "apart from rounding to tf32")
    turned = trace[-1].text.replace("mma_layout<col>", "mma_layout<row>")
    assert wb.Trace.of(trace[-2], wb.load(turned)).check(effort=0).verdict == "differs"


def test_a_sum_of_bytes_saturates_once_it_is_nvvm():
    trace = wb.load(tiled("i8", "i32").replace("0, 16]", "0, 32]")).lower(
        "transform-interpreter,fold-memref-alias-ops,convert-vector-to-gpu{use-nvgpu=true},"
        "convert-nvgpu-to-nvvm"
    )
    a, b, c = np.ones((32, 32), "i1"), np.ones((16, 32), "i1"), np.zeros((32, 16), "i4")
    assert trace.check(a, b, c).verdict == "same"
    assert str(trace.check(a, b, c + (2**31 - 1))).startswith("differs: convert-nvgpu-to-nvvm")


def test_two_warps_that_add_to_one_tile_still_race():
    text = (CASES / "beyond" / "tiled-matmul.mlir").read_text().replace("[32, 1", "[64, 1")
    a, b, c = matrices(32, 16, 32, "f16", "f32")
    stage = wb.load(text).lower("transform-interpreter")[-1]
    assert {fault.kind for fault in run(stage, a, b.T.copy(), c).faults} == {"race"}


@pytest.mark.parametrize("role", range(3))
@pytest.mark.parametrize("key", TABLES)
def test_a_fragment_is_a_layout(key, role):
    m, n, k, width = key
    layout = wb.layout(f"mma.m{m}n{n}k{k}<{'ABC'[role]}, i{width}>")
    rows, columns = np.broadcast_arrays(*tables(*key)[role])
    for lane in (0, 5, 31):
        expected = np.zeros(layout.shape, bool)
        expected[rows[lane], columns[lane]] = True
        np.testing.assert_array_equal(layout.mask(lane=lane), expected)


def test_the_values_around_a_multiply_know_their_fragments():
    shares = [np.zeros((32, count), "f2") for count in (8, 4, 4)]
    for stage in mma_kernel((16, 8, 16), "f16", "f32", shares).lower("convert-nvgpu-to-nvvm"):
        (op,) = (op for op in stage.module.walk() if op.name.endswith("mma.sync"))
        found = [FAMILY.of_value(value, stage.module).text for value in op.operands + op.results]
        roles = ["A, f16", "B, f16", "C, f32", "D, f32"]
        assert list(dict.fromkeys(found)) == [f"mma.m16n8k16<{role}>" for role in roles]


def test_a_click_on_a_fragment_or_its_op_opens_the_layout():
    shares = [np.zeros((32, count), "f2") for count in (8, 4, 4)]
    program = mma_kernel((16, 8, 16), "f16", "f32", shares)
    name = "nvgpu.mma.sync"
    (op,) = (op for op in program.module.walk() if op.name == name)
    pane, shown = clicked(program, name, name, word=name)
    assert (pane, shown[0]) == ("Layout", "mma.m16n8k16<D, f32>")
    pane, shown = clicked(program, name, op.operands[1].name, value=op.operands[1].name)
    assert (pane, shown[0]) == ("Layout", "mma.m16n8k16<B, f16>")
    assert clicked(program, "thread_id", "thread_id", word="gpu.thread_id")[0] != "Layout"
