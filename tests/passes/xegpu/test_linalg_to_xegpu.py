import re

import numpy as np
import pytest

import workbench as wb
from tests.passes.xegpu.kernels import (
    DTYPES,
    Window,
    assert_gives,
    file_check,
    joined,
    lowered,
    memref,
    numbers,
    remarks,
)
from workbench.passes.xegpu.slm_check import check_slm

PASS = "linalg-to-xegpu"
SPACES = ["", "3", "#gpu.address_space<workgroup>"]
BACK_ENDS = ["interpreter", "cpu"]


def kernel(arguments, body):
    return wb.load(f"gpu.module @m {{ gpu.func @k({arguments}) kernel {{\n{body}\ngpu.return }} }}")


def add_in_slm(shape, element):
    shared, plain = memref(shape, element, "3"), memref(shape, element)
    body = f"%s = memref.alloc() : {shared}\nlinalg.add ins(%s, %g : {shared}, {plain}) outs(%s : {shared})"
    return lowered(kernel(f"%g: {plain}", body), PASS)[1]


def test_4x32_f16_is_four_loads_and_four_stores(tmp_path):
    checks = """
      CHECK: %[[SLM:.*]] = memref.alloc() : memref<4x32xf16, 3>
      CHECK: %[[FLAT:.*]] = memref.reinterpret_cast %[[SLM]] to offset: [0], sizes: [128], strides: [1] : memref<4x32xf16, 3> to memref<128xf16, 3>
      CHECK: %[[D0:.*]] = xegpu.create_tdesc %[[FLAT]], {{.*}} -> !xegpu.tensor_desc<32xf16, #xegpu.scatter_tdesc_attr<memory_space = slm>>
    """
    for n in (1, 2, 3):
        checks += f"CHECK-NEXT: %[[O{n}:.*]] = arith.constant dense<{32 * n}>\n"
        checks += f"CHECK-NEXT: %[[D{n}:.*]] = xegpu.update_offset %[[D0]], %[[O{n}]]\n"
    checks += "CHECK-NEXT: %[[MASK:.*]] = arith.constant dense<true> : vector<32xi1>\n"
    checks += "".join(
        f"CHECK-NEXT: %[[L{n}:.*]] = xegpu.load %[[D{n}]], %[[MASK]]\n" for n in range(4)
    )
    checks += "CHECK-NEXT: %[[J0:.*]] = arith.constant dense<0.0{{.*}}> : vector<4x32xf16>\n"
    for n in range(4):
        checks += f"CHECK-NEXT: %[[J{n + 1}:.*]] = vector.insert %[[L{n}]], %[[J{n}]] [{n}]\n"
    checks += (
        "CHECK: %[[G:.*]] = xegpu.load_nd\nCHECK-NEXT: %[[SUM:.*]] = arith.addf %[[J4]], %[[G]]\n"
    )
    checks += "".join(
        f"CHECK-NEXT: %[[S{n}:.*]] = vector.extract %[[SUM]][{n}]\n" for n in range(4)
    )
    checks += "".join(
        f"CHECK-NEXT: xegpu.store %[[S{n}]], %[[D{n}]], %[[MASK]]\n" for n in range(4)
    )
    file_check(add_in_slm((4, 32), "f16").text, checks + "CHECK-NEXT: gpu.return", tmp_path)


@pytest.mark.parametrize(
    ("shape", "element", "forms"),
    [
        ((4, 16), "f16", ["1-D scattered, 32 f16"] * 4),
        ((5, 7), "bf16", ["1-D scattered, 32 bf16"] * 4),
        ((4, 32), "f32", ["1-D block, 64 f32"] * 4),
        ((5, 24), "f32", ["2-D scattered, 32×8 f32"] * 2),
        ((4, 32), "i32", ["1-D scattered, 32 i32"] * 8),
    ],
)
def test_it_takes_the_widest_legal_message(shape, element, forms):
    report = check_slm(add_in_slm(shape, element).module)
    assert report.ok
    assert [access.form for access in report.accesses] == forms


def staged(rng, shapes, elements, op):
    """A kernel that runs `op(types)` on windows `%v0`, `%v1`... into global or shared buffers."""
    arguments, before, after, windows = [], [], [], []
    kinds = ["dynamic"] if rng.random() < 0.25 else ["plain", "static", "moved"]
    for at, (shape, element) in enumerate(zip(shapes, elements, strict=True)):
        space = rng.choice(SPACES)
        window = Window.make(rng, f"v{at}", shape, element, space, kinds)
        plain, whole = memref(window.whole, element), window.whole_type
        arguments.append(f"%g{at}: {plain}" if space else f"%v{at}_whole: {plain}")
        if space:
            before.append(f"%v{at}_whole = memref.alloc() : {whole}")
            before.append(f"linalg.copy ins(%g{at} : {plain}) outs(%v{at}_whole : {whole})")
            after.append(f"linalg.copy ins(%v{at}_whole : {whole}) outs(%g{at} : {plain})")
        before.append(window.lines)
        windows.append(window)
    body = "\n".join([*before, op([window.type for window in windows]), *after[-1:]])
    stage = lowered(kernel(joined([*arguments, "%zero: index"]), body), PASS)[1]
    assert "linalg." not in stage.text, remarks(stage)
    assert check_slm(stage.module).ok
    wholes = [
        numbers(rng, w.whole, element, 4) for w, element in zip(windows, elements, strict=True)
    ]
    return stage, windows, wholes


def assert_computes(rng, shapes, elements, op, compute, on):
    stage, windows, wholes = staged(rng, shapes, elements, op)
    views = [whole[w.slices].astype(np.float64) for w, whole in zip(windows, wholes, strict=True)]
    expected = wholes[-1].copy()
    expected[windows[-1].slices] = compute(*views)
    assert_gives(stage, [*wholes, 0], len(wholes) - 1, expected, on=on)


def named(name, suffix="", prefix=""):
    def op(types):
        inputs = joined(f"%v{at}" for at in range(len(types) - 1))
        return f"linalg.{name} {prefix} ins({inputs} : {joined(types[:-1])}) outs(%v{len(types) - 1} : {types[-1]}) {suffix}"

    return op


def elementwise_case(rng, kind, shape, element):
    """The operands' shapes, the op, and what it computes."""
    kind_of_number, rank = "f" if "f" in element else "i", len(shape)
    if kind == "fill":
        seven = f"%seven = arith.constant {'7.0' if kind_of_number == 'f' else 7} : {element}"
        return (
            [shape],
            lambda t: f"{seven}\nlinalg.fill ins(%seven : {element}) outs(%v0 : {t[0]})",
            lambda out: 7,
        )
    if kind == "transpose":
        order = rng.permutation(rank).tolist()
        op = named(kind, f"permutation = {order}")
        return [shape, tuple(shape[axis] for axis in order)], op, lambda a, out: a.transpose(order)
    if kind == "broadcast":
        axis = int(rng.integers(rank))
        op = named(kind, f"dimensions = [{axis}]")
        return [shape[:axis] + shape[axis + 1 :], shape], op, lambda a, out: np.expand_dims(a, axis)
    if kind == "generic":
        dims = joined(f"d{axis}" for axis in range(rank))
        maps = f"affine_map<({dims}) -> (d{rank - 1})>, affine_map<({dims}) -> ({dims})>"
        cast = "arith.sitofp" if kind_of_number == "f" else "arith.trunci"
        body = f"""{{ ^bb0(%a: {element}, %b: {element}):
          %i = linalg.index 0 : index
          %j = arith.index_cast %i : index to i64
          %k = {cast} %j : i64 to {element}
          %p = arith.mul{kind_of_number} %a, %b : {element}
          %q = arith.add{kind_of_number} %p, %k : {element}
          linalg.yield %q : {element} }}"""
        iterators = joined(['"parallel"'] * rank)
        op = named(kind, body, f"{{indexing_maps = [{maps}], iterator_types = [{iterators}]}}")
        return [shape[-1:], shape], op, lambda a, out: a * out + np.indices(shape)[0]
    compute = {"sub": np.subtract, "mul": np.multiply, "max": np.maximum}[kind]
    return [shape] * 3, named(kind), lambda a, b, out: compute(a, b)


@pytest.mark.parametrize(("seed", "on"), [(seed, BACK_ENDS[seed % 6 == 5]) for seed in range(42)])
def test_generated_elementwise_ops_equal_numpy(seed, on):
    rng = np.random.default_rng(seed)
    kind = ["fill", "transpose", "broadcast", "generic", "sub", "mul", "max"][seed % 7]
    sizes = [[1, 2, 3], [1, 4, 7, 8, 40], [1, 5, 16, 20, 32, 64, 70]][
        -rng.choice([1, 2, 2, 2, 3]) :
    ]
    shape = tuple(int(rng.choice(choices)) for choices in sizes)
    element = str(rng.choice(["f16", "bf16", "f32", "f32", "i8", "i32"]))
    shapes, op, compute = elementwise_case(rng, kind, shape, element)
    assert_computes(rng, shapes, [element] * len(shapes), op, compute, on)


@pytest.mark.parametrize(("seed", "on"), [(seed, BACK_ENDS[seed % 5 == 4]) for seed in range(15)])
def test_generated_matmuls_equal_numpy(seed, on):
    rng = np.random.default_rng(seed)
    m, n, k = (int(rng.choice([1, 8, 13, 16, 32, 40])) for _ in range(3))
    element = ["f16", "bf16"][seed % 2]
    elements = [element, element, "f16" if seed % 4 == 0 else "f32"]
    maps = joined(f"affine_map<(m, n, k) -> ({dims})>" for dims in ("k, m", "n, k", "m, n"))
    shapes, op, compute = [
        ([(m, k), (k, n), (m, n)], named("matmul"), lambda a, b, c: a @ b + c),
        ([(k, m), (n, k), (m, n)], named("matmul", prefix=f"indexing_maps = [{maps}]"), lambda a, b, c: a.T @ b.T + c),
        ([(2, m, k), (2, k, n), (2, m, n)], named("batch_matmul"), lambda a, b, c: a @ b + c),
    ][seed % 3]  # fmt: skip
    assert_computes(rng, shapes, elements, op, compute, on)


@pytest.mark.parametrize(
    ("shapes", "elements", "op", "compute"),
    [
        ([(4, 32)] * 3, ["f16"] * 3, named("map", prefix="{ arith.subf }"), lambda a, b, out: a - b),
        ([(5, 7)] * 2, ["f16", "f32"], named("copy"), lambda a, out: a),
        ([(3, 64)] * 2, ["f32"] * 2, named("elementwise", prefix="kind=#linalg.elementwise_kind<abs>"), lambda a, out: abs(a)),
        ([(), (8, 8)], ["f16"] * 2, named("broadcast", "dimensions = [0, 1]"), lambda a, out: a),
        ([(), ()], ["i32"] * 2, named("copy"), lambda a, out: a),
        ([(3000,)] * 2, ["f16"] * 2, named("negf"), lambda a, out: -a),
    ],
)  # fmt: skip
def test_other_forms_equal_numpy(shapes, elements, op, compute):
    assert_computes(np.random.default_rng(1), shapes, elements, op, compute, "interpreter")


def test_lanes_past_the_edge_divide_by_nothing():
    shape = memref([None], "i32")
    program = kernel(f"%v0: {shape}, %v1: {shape}, %v2: {shape}", named("div")([shape] * 3))
    a, b = np.arange(10, 310, dtype=np.int32), np.arange(300, dtype=np.int32) % 7 + 1
    assert_gives(lowered(program, PASS)[1], (a, b, a), 2, a // b)


def test_lanes_past_the_edge_compute_no_divisor():
    shape = memref([None], "i32")
    body = f"""linalg.map ins(%v0, %v1 : {shape}, {shape}) outs(%v2 : {shape}) (%x: i32, %y: i32, %out: i32) {{
      %gap = arith.subi %x, %y : i32
      %r = arith.remsi %x, %gap : i32
      linalg.yield %r : i32 }}"""
    program = kernel(f"%v0: {shape}, %v1: {shape}, %v2: {shape}", body)
    a, b = np.arange(10, 310, dtype=np.int32), np.arange(300, dtype=np.int32) % 7 + 1
    assert_gives(lowered(program, PASS)[1], (a, b, a), 2, a % (a - b))


@pytest.mark.parametrize(("row", "is_lowered"), [(0, True), (1, False), (4, True)])
def test_a_copy_between_views_that_overlap_stays(row, is_lowered):
    views = [f"memref<4x8xf32, strided<[8, 1], offset: {8 * at}>>" for at in (0, row)]
    body = f"""%v0 = memref.subview %m[0, 0] [4, 8] [1, 1] : memref<8x8xf32> to {views[0]}
      %v1 = memref.subview %m[{row}, 0] [4, 8] [1, 1] : memref<8x8xf32> to {views[1]}
      {named("copy")(views)}"""
    stage = lowered(kernel("%m: memref<8x8xf32>", body), PASS)[1]
    assert stage.changed == is_lowered
    assert ("at other points of its loops" in remarks(stage)) != is_lowered


@pytest.mark.parametrize("on", BACK_ENDS)
@pytest.mark.parametrize("outlined", ["", ",gpu-kernel-outlining"])
def test_each_thread_of_a_launch_works_on_its_own_subview(outlined, on):
    part = "memref<3x20xf16, strided<[20, 1], offset: ?>"
    program = wb.load(f"""func.func @main(%in: memref<12x20xf16>, %out: memref<12x20xf16>) {{
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      %c4 = arith.constant 4 : index
      gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %u, %v) in (%bx = %c4, %by = %c1, %bz = %c1) {{
        %slm = memref.alloc() : memref<12x20xf16, 3>
        %row = arith.muli %t, %c3 : index
        %other = arith.subi %c3, %t : index
        %mirrored = arith.muli %other, %c3 : index
        %from = memref.subview %in[%row, 0] [3, 20] [1, 1] : memref<12x20xf16> to {part}>
        %to = memref.subview %out[%row, 0] [3, 20] [1, 1] : memref<12x20xf16> to {part}>
        %mine = memref.subview %slm[%row, 0] [3, 20] [1, 1] : memref<12x20xf16, 3> to {part}, 3>
        %theirs = memref.subview %slm[%mirrored, 0] [3, 20] [1, 1] : memref<12x20xf16, 3> to {part}, 3>
        linalg.copy ins(%from : {part}>) outs(%mine : {part}, 3>)
        gpu.barrier
        linalg.negf ins(%theirs : {part}, 3>) outs(%to : {part}>)
        gpu.terminator
      }}
      return }}""")
    source = np.arange(240, dtype=np.float16).reshape(12, 20)
    expected = -source.reshape(4, 3, 20)[::-1].reshape(12, 20)
    assert_gives(lowered(program, PASS + outlined)[-1], (source, source), 1, expected, on=on)


@pytest.mark.parametrize(
    ("types", "op", "reason"),
    [
        (["memref<8x8xf32>"] * 3, named("matmul"), "this is f32 × f32 into f32"),
        (["memref<8x8xf16>", "memref<8xf16>", "memref<8xf16>"], named("matvec"), "needs two matrices"),
        (["memref<8x8xf32>", "memref<8xf32>"], named("reduce", "dimensions = [1]", "{ arith.addf }"), "a reduction other"),
        (["memref<9xf32>", "memref<2xf32>", "memref<8xf32>"], named("conv_1d"), "more than permute"),
        (["memref<8xcomplex<f32>>"] * 2, named("copy"), "elements of type complex"),
        (["memref<8xf32>"] * 2, named("softmax", prefix="dimension(0)"), "not a structured op"),
    ],
)  # fmt: skip
def test_what_it_cannot_lower_stays_with_a_remark(types, op, reason):
    arguments = joined(f"%v{at}: {type_}" for at, type_ in enumerate(types))
    stage = lowered(kernel(arguments, op(types)), PASS)[1]
    assert not stage.changed
    assert re.match(f"line 2: remark: linalg.*{reason}", remarks(stage))


def test_a_batch_is_summed_in_a_function_that_the_kernel_calls():
    types = "memref<3x9x20xf16>, memref<3x20x16xf16>"
    signature = "%a: memref<3x9x20xf16>, %b: memref<3x20x16xf16>, %c: memref<9x16xf32>"
    program = wb.load(f"""gpu.module @m {{
      func.func private @product({signature}) {{
        linalg.batch_reduce_matmul ins(%a, %b : {types}) outs(%c : memref<9x16xf32>)
        return }}
      gpu.func @k({signature}) kernel {{
        func.call @product(%a, %b, %c) : ({types}, memref<9x16xf32>) -> ()
        gpu.return }} }}""")
    rng = np.random.default_rng(0)
    a, b = (numbers(rng, shape, "f16", 3) for shape in ((3, 9, 20), (3, 20, 16)))
    c = numbers(rng, (9, 16), "f32")
    stage = lowered(program, PASS)[1]
    assert "linalg" not in stage.text
    assert_gives(stage, (a, b, c), 2, c + (a @ b).sum(0))


def test_host_code_stays():
    op = named("copy")(["memref<8xf32>"] * 2)
    program = wb.load(f"func.func @f(%v0: memref<8xf32>, %v1: memref<8xf32>) {{ {op} return }}")
    assert "not inside a gpu.func or gpu.launch" in remarks(lowered(program, PASS)[1])


@pytest.mark.parametrize("name", ["slm-add", "slm-add-block"])
def test_the_twin_examples_add(name):
    a, b = (numbers(np.random.default_rng(seed), (4, 32), "f16") for seed in range(2))
    assert_gives(wb.example(name).lower()[-1], (a, b, a), 2, a + b)


def test_the_matmul_example():
    a, b = (numbers(np.random.default_rng(seed), (32, 32), "f16", 4) for seed in range(2))
    for stage in wb.example("slm-matmul").lower():
        assert_gives(stage, (a, b, np.ones((32, 32), DTYPES["f32"])), 2, a @ b + 1)


def test_a_missing_barrier_is_a_race_before_and_after():
    racy = wb.example("slm-missing-barrier")
    source = np.arange(256, dtype=np.float16).reshape(8, 32)
    for stage in racy.lower():
        assert "race" in [fault.kind for fault in stage.run(source, source).faults]
    mended = wb.load(racy.stage.source.replace("// gpu.barrier", "gpu.barrier"))
    assert_gives(mended.lower()[-1], (source, source), 1, np.roll(source, 4, axis=0))


@pytest.mark.parametrize(("m", "n", "k"), [(8, 64, 32), (24, 48, 32)])
def test_a_product_in_loops_is_still_right_at_lane_level(m, n, k):
    a, b, c = f"memref<{m}x{k}xf16>", f"memref<{k}x{n}xf16>", f"memref<{m}x{n}xf32>"
    program = wb.load(f"""gpu.module @m {{ gpu.func @k(%a: {a}, %b: {b}, %c: {c}) kernel {{
      linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c})
      gpu.return }} }}""")
    stage = program.lower(
        "linalg-to-xegpu,xevm-attach-target{chip=pvc},xegpu-propagate-layout,xegpu-subgroup-distribute"
    )[4]
    random = np.random.default_rng(0)
    left, right = (random.integers(-5, 5, shape).astype("f2") for shape in ((m, k), (k, n)))
    run = stage.run(left, right, np.ones((m, n), "f4"))
    assert run.launches[0].level == "lane" and (run.args[2] == left @ right + 1).all()
